/* POST /tokenize, in the form that llama.cpp's server gave it. */
#ifndef SERVER_TOKENIZE_H
#define SERVER_TOKENIZE_H

#include "server/http.h"

void tokenize_handle(http_exchange *exchange);

#endif
