/* The routes that tell how the server is doing. */
#ifndef SERVER_STATUS_H
#define SERVER_STATUS_H

#include "server/http.h"

void status_root(http_exchange *exchange);
void status_health(http_exchange *exchange);
void status_write_ill_health(const server_fault *fault, server_text *out);
void status_metrics(http_exchange *exchange);

#endif
