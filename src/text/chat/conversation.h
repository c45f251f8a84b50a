/* Turning a conversation, as clients write it, into a chat template's variables. */
#ifndef SK_TEXT_CHAT_CONVERSATION_H
#define SK_TEXT_CHAT_CONVERSATION_H

#include "base/json.h"

/* Forms of a message that only some templates need. */
enum {
    SK_FORM_EMPTY_CONTENT = 1,  /* a null content is "", not absent */
    SK_FORM_TEXT_ARGUMENTS = 2, /* `arguments` that are JSON text stay text */
    SK_FORM_ALL = 3,
};

typedef struct sk_message_form {
    unsigned wanted;
    /* Set by sk_conversation_read: */
    unsigned found; /* the forms that would make a difference */
    bool continues; /* the last message is to be continued */
} sk_message_form;

/* Checks `conversation`, puts it into the form that templates expect, and adds `messages`, `tools`,
 * `documents`, `add_generation_prompt` and the template's keyword arguments to `variables`. */
saker_status sk_conversation_read(json_object *conversation, sk_message_form *form,
                                  json_object *variables, saker_error *error);

sk_bytes sk_json_bytes(json_object *string); /* borrowed */
bool sk_json_is_text(json_object *value, const char *text);

/* Sets a member to another reference to `value`, which may be NULL. */
saker_status sk_json_share(json_object *object, const char *key, json_object *value,
                           saker_error *error);

/* Fails unless the value has the type. `key`, if not NULL, names it in the message. */
saker_status sk_json_expect(json_object *value, const char *key, json_type type,
                            saker_error *error);

#endif
