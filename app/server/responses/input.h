/* Reading a conversation of input items. */
#ifndef SERVER_RESPONSES_INPUT_H
#define SERVER_RESPONSES_INPUT_H

#include "server/http.h"

/* Reads `instructions` and `input` as the messages of a chat_request. */
json_object *responses_read_input(http_exchange *exchange);

#endif
