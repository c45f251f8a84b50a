/* Reading a chat completion's conversation. */
#ifndef SERVER_OPENAI_CHAT_MESSAGES_H
#define SERVER_OPENAI_CHAT_MESSAGES_H

#include "server/http.h"

/* Reads `messages` as those of a chat_request, mending them in place. */
json_object *openai_read_messages(http_exchange *exchange);

#endif
