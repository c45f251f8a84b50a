/* OpenAI's Responses API, without stored state. Its errors have OpenAI's usual shape. */
#ifndef SERVER_RESPONSES_RESPONSES_H
#define SERVER_RESPONSES_RESPONSES_H

#include "server/http.h"

void responses_create(http_exchange *exchange);

#endif
