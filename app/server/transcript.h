/* Builds the messages that templates take, for the wire formats that send a conversation as a run
 * of blocks. Neighbouring blocks of one role make one message, with a blank line between texts. */
#ifndef SERVER_TRANSCRIPT_H
#define SERVER_TRANSCRIPT_H

#include "server/http.h"

typedef enum transcript_role {
    TRANSCRIPT_NOBODY,
    TRANSCRIPT_SYSTEM,
    TRANSCRIPT_USER,
    TRANSCRIPT_ASSISTANT,
    TRANSCRIPT_TOOL,
} transcript_role;

/* Starts as {.exchange = exchange}, and must be finished, also after a fault. */
typedef struct server_transcript {
    http_exchange *exchange;
    server_text messages; /* the JSON of those that are complete */
    bool at_last;         /* the reader has come to the last message or item, and it is no tool's */

    /* The message under way. */
    transcript_role role;
    server_text content, reasoning;
    server_text calls;   /* JSON, without the list's brackets */
    const char *call_id; /* that a tool's message answers */
} server_transcript;

/* Goes on with the message under way if it has this role, and else begins one. */
void transcript_turn_to(server_transcript *transcript, transcript_role role);

/* Begins a tool's message, even after another. */
void transcript_begin_result(server_transcript *transcript, const char *call_id);

/* These add to the content of the message under way: a string, one part or block, and either a
 * string or a list of parts. */
void transcript_add_text(server_transcript *transcript, server_field text);
void transcript_add_part(server_transcript *transcript, server_field part);
void transcript_add_content(server_transcript *transcript, server_field content);

/* Turns to the assistant, and adds a string field to its reasoning. */
void transcript_add_reasoning(server_transcript *transcript, server_field text);

/* Between these two, write the arguments, a JSON object, to the text that the first returns. */
server_text *transcript_begin_call(server_transcript *transcript, const char *id, const char *name);
void transcript_end_call(server_transcript *transcript);

/* The list of messages, as http_parse gives it. `source` is the field that they came from. */
json_object *transcript_finish(server_transcript *transcript, server_field source);

#endif
