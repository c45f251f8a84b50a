/* The inside of an exchange, which only the HTTP layer sees. */
#ifndef SERVER_EXCHANGE_H
#define SERVER_EXCHANGE_H

#include <microhttpd.h>

#include "server/service.h"

enum { EXCHANGE_MAX_HEADERS = 8 };

typedef struct exchange_header {
    const char *name, *value;
} exchange_header;

struct http_exchange {
    struct MHD_Connection *handle;
    server_connection *connection;
    server_service *service;
    const http_route *route; /* NULL if the path is unknown */
    const char *method, *path;
    const char *origin; /* if there is one, and it is allowed */
    double started;

    server_text body;
    json_object *json;
    server_fault fault;
    struct kept_thing *kept; /* the latest first */
    server_text log;

    struct MHD_Response *response; /* until it is queued */
    unsigned status;               /* once it is */
    exchange_header headers[EXCHANGE_MAX_HEADERS];
    size_t header_count;

    struct {
        http_producer *produce; /* NULL once it has ended */
        void *state;
        server_text pending;
        size_t sent;      /* of the pending bytes */
        double heartbeat; /* when the next is due */
    } stream;
};

/* Queues the handler's response, or else the fault. Returns false if that is not possible. */
bool exchange_send(http_exchange *exchange);

/* Releases what was kept, which ends any work for the request, and what the exchange owns. */
void exchange_release(http_exchange *exchange);

#endif
