/* A request's way in: the checks on its headers, its body, and its route's handler. */
#ifndef SERVER_REQUEST_H
#define SERVER_REQUEST_H

#include "server/exchange.h"
#include "server/server.h"

enum { REQUEST_MAX_BYTES = 16 << 20, REQUEST_MAX_CONNECTIONS = 256 };

/* Checks the headers. Returns false if the request is to be answered without reading its body. */
bool request_begin(http_exchange *exchange, const server_options *options, bool is_loopback);

void request_receive(http_exchange *exchange, const char *bytes, size_t size);

/* Runs the handler, unless there is a fault. */
void request_handle(http_exchange *exchange);

#endif
