#include "server/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "server/clock.h"
#include "server/parse.h"
#include "server/routes.h"

enum { STREAM_BLOCK_SIZE = 16384, HEARTBEATS_PER_TIMEOUT = 6 };

typedef struct kept_thing {
    struct kept_thing *next;
    void *thing;
    void (*release)(void *thing);
} kept_thing;

server_service *http_service(const http_exchange *exchange) {
    return exchange->service;
}

server_fault *http_fault(http_exchange *exchange) {
    return &exchange->fault;
}

const char *http_path(const http_exchange *exchange) {
    return exchange->path;
}

const char *http_header(const http_exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->handle, MHD_HEADER_KIND, name);
}

server_field http_body(http_exchange *exchange) {
    return (server_field){.json = exchange->json, .fault = &exchange->fault};
}

bool http_client_left(const http_exchange *exchange) {
    return connection_is_closed(exchange->connection);
}

void http_log(http_exchange *exchange, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_append(&exchange->log, " ", 1);
    text_vprintf(&exchange->log, format, arguments);
    va_end(arguments);
}

void *http_keep(http_exchange *exchange, void *thing, void (*release)(void *thing)) {
    kept_thing *kept = thing ? malloc(sizeof *kept) : NULL;
    if (!kept) {
        if (thing)
            release(thing);
        fault_set_memory(&exchange->fault);
        return NULL;
    }
    *kept = (kept_thing){exchange->kept, thing, release};
    exchange->kept = kept;
    return thing;
}

void *http_allocate(http_exchange *exchange, size_t count, size_t size) {
    return http_keep(exchange, calloc(count ? count : 1, size), free);
}

static void release_json(void *json) {
    json_object_put(json);
}

json_object *http_parse(http_exchange *exchange, server_text *json) {
    json_object *parsed = parse_json(json, "the request", &exchange->fault);
    text_free(json);
    return http_keep(exchange, parsed, release_json);
}

void exchange_release(http_exchange *exchange) {
    while (exchange->kept) {
        kept_thing kept = *exchange->kept;
        free(exchange->kept);
        exchange->kept = kept.next;
        kept.release(kept.thing);
    }
    text_free(&exchange->body);
    text_free(&exchange->stream.pending);
}

void http_add_header(http_exchange *exchange, const char *name, const char *value) {
    if (exchange->header_count < EXCHANGE_MAX_HEADERS)
        exchange->headers[exchange->header_count++] = (exchange_header){name, value};
    else
        fault_set(&exchange->fault, 500, NULL, "the response has too many headers");
}

static void set_response(http_exchange *exchange, struct MHD_Response *response,
                         const char *content_type) {
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    exchange->response = response;
    if (!response)
        fault_set_memory(&exchange->fault);
    else if (content_type)
        MHD_add_response_header(response, "Content-Type", content_type);
}

void http_respond(http_exchange *exchange, const char *content_type, const void *body,
                  size_t length) {
    set_response(exchange,
                 MHD_create_response_from_buffer(length, (void *)body, MHD_RESPMEM_MUST_COPY),
                 content_type);
    connection_start_clock(exchange->connection);
    connection_allow_bytes(exchange->connection, length);
}

void http_respond_json(http_exchange *exchange, server_text *json) {
    if (json->failed)
        fault_set_memory(&exchange->fault);
    else
        http_respond(exchange, "application/json", json->data, json->length);
    text_free(json);
}

void http_event_begin(server_text *out, const char *name) {
    if (name)
        text_printf(out, "event: %s\n", name);
    text_printf(out, "data: ");
}

void http_event_end(server_text *out) {
    text_printf(out, "\n\n");
}

/* Blocks until there is something to send, or the stream has ended. */
static void refill(http_exchange *exchange) {
    server_text *pending = &exchange->stream.pending;
    pending->length = exchange->stream.sent = 0;
    connection_stop_clock(exchange->connection);
    while (exchange->stream.produce && !pending->length && !pending->failed) {
        if (!exchange->stream.produce(exchange->stream.state, pending))
            exchange->stream.produce = NULL;
        else if (!pending->length && server_now() >= exchange->stream.heartbeat)
            text_printf(pending, ": waiting\n\n");
    }
    exchange->stream.heartbeat =
        server_now() + exchange->connection->timeout / HEARTBEATS_PER_TIMEOUT;
    connection_start_clock(exchange->connection);
    connection_allow_bytes(exchange->connection, pending->length);
}

static ssize_t read_stream(void *user, uint64_t position, char *block, size_t room) {
    (void)position;
    http_exchange *exchange = user;
    const server_text *pending = &exchange->stream.pending;
    if (exchange->stream.sent == pending->length)
        refill(exchange);
    if (pending->failed)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t left = pending->length - exchange->stream.sent, size = left < room ? left : room;
    if (!size)
        return MHD_CONTENT_READER_END_OF_STREAM;
    memcpy(block, pending->data + exchange->stream.sent, size);
    exchange->stream.sent += size;
    return (ssize_t)size;
}

void http_respond_events(http_exchange *exchange, http_producer *produce, void *state) {
    exchange->stream.produce = produce;
    exchange->stream.state = state;
    set_response(exchange,
                 MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_SIZE, read_stream,
                                                   exchange, NULL),
                 "text/event-stream; charset=utf-8");
    http_add_header(exchange, "Cache-Control", "no-cache");
    http_add_header(exchange, "X-Accel-Buffering", "no"); /* or nginx would hold events back */
    connection_start_clock(exchange->connection);
}

static void respond_with_fault(http_exchange *exchange) {
    int status = exchange->fault.status;
    server_text json = {0};
    routes_fault_writer(exchange->route)(&exchange->fault, &json);
    http_respond(exchange, "application/json", json.data, json.failed ? 0 : json.length);
    text_free(&json);

    exchange->header_count = 0;
    if (status == 401)
        http_add_header(exchange, "WWW-Authenticate", "Bearer");
    if (status == 405)
        http_add_header(exchange, "Allow", exchange->route->method);
    if (status == 429 || status == 503) {
        http_add_header(exchange, "Retry-After", "1");
        http_add_header(exchange, "Connection", "close");
    }
}

bool exchange_send(http_exchange *exchange) {
    if (exchange->fault.status)
        respond_with_fault(exchange);
    struct MHD_Response *response = exchange->response;
    if (!response)
        return false;
    for (size_t i = 0; i < exchange->header_count; i++)
        MHD_add_response_header(response, exchange->headers[i].name, exchange->headers[i].value);
    if (exchange->origin)
        MHD_add_response_header(response, "Access-Control-Allow-Origin", exchange->origin);
    MHD_add_response_header(response, "Vary", "Origin");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");

    exchange->status = exchange->fault.status ? (unsigned)exchange->fault.status : MHD_HTTP_OK;
    bool queued = MHD_queue_response(exchange->handle, exchange->status, response) == MHD_YES;
    MHD_destroy_response(response);
    exchange->response = NULL;
    return queued;
}
