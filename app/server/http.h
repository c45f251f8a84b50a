/* One HTTP request and its response, as a route's handler sees them. Each connection has a thread,
 * so a handler may block. */
#ifndef SERVER_HTTP_H
#define SERVER_HTTP_H

#include "server/fields.h"
#include "server/served.h"
#include "server/text.h"

typedef struct http_exchange http_exchange;
typedef struct server_service server_service;

/* Writes the body of an error response, in one wire format's shape. */
typedef void http_fault_writer(const server_fault *fault, server_text *out);

typedef struct http_route {
    const char *method; /* "GET", which serves HEAD too, or "POST", which takes a JSON object */
    const char *path;   /* one that ends with '*' matches whatever starts with the rest */
    /* Responds once, or leaves a fault, which then is the response. */
    void (*handle)(http_exchange *exchange);
    http_fault_writer *write_fault; /* NULL: in OpenAI's shape */
    bool needs_no_key;
    bool refuses_repeats; /* of a key in one object; otherwise the last counts */
} http_route;

server_service *http_service(const http_exchange *exchange);
struct expert_choice *http_choice(http_exchange *exchange);
const served_model *http_model(const http_exchange *exchange); /* the main one, or the expert's */
server_fault *http_fault(http_exchange *exchange);
const char *http_path(const http_exchange *exchange);
const char *http_header(const http_exchange *exchange, const char *name); /* NULL if absent */
server_field http_body(http_exchange *exchange);

/* These three give things that live until the response has been sent, as the body does. They
 * return NULL after a fault. The memory is zeroed; http_parse frees `json`, an object or a list. */
void *http_allocate(http_exchange *exchange, size_t count, size_t size);
json_object *http_parse(http_exchange *exchange, server_text *json);
void *http_keep(http_exchange *exchange, void *thing, void (*release)(void *thing));

/* Adds a header to a successful response. Both strings must outlive the exchange. */
void http_add_header(http_exchange *exchange, const char *name, const char *value);

/* Responds with 200 and a copy of `body`. */
void http_respond(http_exchange *exchange, const char *content_type, const void *body,
                  size_t length);

/* These two respond with 200, and take the text over. */
void http_respond_text(http_exchange *exchange, const char *content_type, server_text *body);
void http_respond_json(http_exchange *exchange, server_text *json);

/* Waits for more of a body, and writes it to `out`. Returns false at the end. It is called, after
 * the handler has returned, whenever the client can take more. */
typedef bool http_producer(void *state, server_text *out);

/* Responds with server-sent events. */
void http_respond_events(http_exchange *exchange, http_producer *produce, void *state);

/* Responds with JSON that may take long. Each call of `produce` waits for one heartbeat, and only
 * the last writes. If ten calls are not enough, the response begins with 200 and sends spaces,
 * since clients and proxies give up on silence. If a fault then comes, the body ends with it and
 * the connection is broken off, so that no client takes that for success. */
void http_respond_patiently(http_exchange *exchange, http_producer *produce, void *state);

/* The longest that a body which is under way should be silent. */
double http_heartbeat_seconds(const http_exchange *exchange);

/* Frame one event, whose data is written between the two. `name` may be NULL. */
void http_event_begin(server_text *out, const char *name);
void http_event_end(server_text *out);

/* The same for further members of an object whose "type" is the event's name. */
void http_typed_event_begin(server_text *out, const char *type);
void http_typed_event_end(server_text *out);

/* Whether the client has closed its connection. */
bool http_client_left(const http_exchange *exchange);

/* Notes, for the log, that a part of the request is not shown to the model. */
void http_count_omission(http_exchange *exchange);

/* Adds to the request's line in the log. Never pass it a user's text. */
void http_log(http_exchange *exchange, const char *format, ...) SERVER_PRINTF(2);

#endif
