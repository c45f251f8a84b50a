/* Turning a conversation, as clients write it, into a chat template's variables. */
#ifndef SK_TEXT_CHAT_CONVERSATION_H
#define SK_TEXT_CHAT_CONVERSATION_H

#include "base/json.h"

/* What becomes of the `arguments` of tool calls that are given as JSON text. */
typedef struct sk_argument_form {
    bool keep_text;  /* otherwise they become objects */
    bool found_text; /* set by sk_conversation_read */
} sk_argument_form;

/* Checks `conversation`, puts it into the form that templates expect, and adds `messages`, `tools`,
 * `documents`, `add_generation_prompt` and the template's keyword arguments to `variables`. */
saker_status sk_conversation_read(json_object *conversation, sk_argument_form *form,
                                  json_object *variables, saker_error *error);

sk_bytes sk_json_bytes(json_object *string); /* borrowed */

#endif
