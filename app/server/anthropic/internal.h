/* What the files of this folder share. */
#ifndef SERVER_ANTHROPIC_INTERNAL_H
#define SERVER_ANTHROPIC_INTERNAL_H

#include "server/anthropic/anthropic.h"
#include "server/chat.h"

/* Reads `system` and `messages` as the messages of a chat_request. */
json_object *anthropic_read_messages(http_exchange *exchange);

/* Responds as chat_respond does, with a message or its events. */
void anthropic_respond(http_exchange *exchange, const chat_request *request);

#endif
