/* What experts need of a conversation in OpenAI's form. Nothing here complains of a message: what
 * is wrong with one is found when it is rendered. */
#ifndef SERVER_EXPERTS_MESSAGES_H
#define SERVER_EXPERTS_MESSAGES_H

#include <json.h>

#include "server/text.h"

enum { MESSAGES_MAX_TURNS = 8 };

typedef struct user_turn {
    json_object *message;
    uint64_t hash; /* of the roles and texts up to it, its own included */
} user_turn;

typedef struct user_turns {
    user_turn items[MESSAGES_MAX_TURNS]; /* [count], the last first */
    size_t count;
    bool ends_with_one; /* no call, result or start of a reply follows it */
} user_turns;

user_turns messages_find_turns(json_object *messages);

/* Writes a message's content, with a line break between its parts. */
void messages_write_text(json_object *message, server_text *out);

/* Writes the list as JSON, with `system` ahead of what its own system message says. */
void messages_write_with_system(json_object *messages, const char *system, server_text *out);

#endif
