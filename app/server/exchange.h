/* The inside of an exchange, which only the HTTP layer sees. */
#ifndef SERVER_EXCHANGE_H
#define SERVER_EXCHANGE_H

#include <microhttpd.h>

#include "server/service.h"

enum { EXCHANGE_MAX_HEADERS = 8 };

typedef struct exchange_header {
    const char *name, *value;
} exchange_header;

typedef struct exchange_response {
    const char *content_type;
    exchange_header headers[EXCHANGE_MAX_HEADERS];
    size_t header_count;
    server_text pending; /* the body, or a stream's latest events */
    size_t sent;         /* of those bytes */

    http_producer *produce; /* NULL once all of the body has been made */
    void *state;
    bool is_late; /* see http_respond_patiently */
} exchange_response;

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
    expert_choice choice;
    struct kept_thing *kept; /* the latest first */
    server_text log;
    size_t omissions;

    exchange_response response;
};

/* Queues the handler's response, or else the fault. Returns false if that is not possible. */
bool exchange_send(http_exchange *exchange);

/* Releases what was kept, which ends any work for the request, and what the exchange owns. */
void exchange_release(http_exchange *exchange);

#endif
