/* A response's way out. Every body goes block by block, so that each block has its deadline. */
#include "server/exchange.h"

#include <math.h>
#include <string.h>

#include "server/routes.h"

enum { BLOCK_SIZE = 16384, HEARTBEATS_PER_TIMEOUT = 6, MOST_SILENT_SECONDS = 5 };
enum { SKIPPED_HEARTBEATS = 10 };

void http_add_header(http_exchange *exchange, const char *name, const char *value) {
    exchange_response *response = &exchange->response;
    if (response->header_count < EXCHANGE_MAX_HEADERS)
        response->headers[response->header_count++] = (exchange_header){name, value};
    else
        fault_set(&exchange->fault, 500, NULL, "the response has too many headers");
}

void http_respond_text(http_exchange *exchange, const char *content_type, server_text *body) {
    if (body->failed)
        fault_set_memory(&exchange->fault);
    exchange->response.content_type = content_type;
    exchange->response.pending = *body;
    *body = (server_text){0};
}

void http_respond(http_exchange *exchange, const char *content_type, const void *body,
                  size_t length) {
    server_text copy = {0};
    text_append(&copy, body, length);
    http_respond_text(exchange, content_type, &copy);
}

void http_respond_json(http_exchange *exchange, server_text *json) {
    http_respond_text(exchange, "application/json", json);
}

static void respond_in_pieces(http_exchange *exchange, const char *content_type,
                              http_producer *produce, void *state) {
    exchange->response.content_type = content_type;
    exchange->response.produce = produce;
    exchange->response.state = state;
    http_add_header(exchange, "Cache-Control", "no-cache");
    http_add_header(exchange, "X-Accel-Buffering", "no"); /* or nginx would hold them back */
}

void http_respond_events(http_exchange *exchange, http_producer *produce, void *state) {
    respond_in_pieces(exchange, "text/event-stream; charset=utf-8", produce, state);
}

void http_respond_patiently(http_exchange *exchange, http_producer *produce, void *state) {
    server_text json = {0};
    for (int i = 0; i < SKIPPED_HEARTBEATS; i++) {
        if (!produce(state, &json)) {
            http_respond_json(exchange, &json);
            return;
        }
    }
    respond_in_pieces(exchange, "application/json", produce, state);
    exchange->response.is_late = true;
}

double http_heartbeat_seconds(const http_exchange *exchange) {
    return fmin(exchange->connection->timeout / HEARTBEATS_PER_TIMEOUT, MOST_SILENT_SECONDS);
}

void http_event_begin(server_text *out, const char *name) {
    if (name)
        text_printf(out, "event: %s\n", name);
    text_printf(out, "data: ");
}

void http_event_end(server_text *out) {
    text_printf(out, "\n\n");
}

void http_typed_event_begin(server_text *out, const char *type) {
    http_event_begin(out, type);
    text_json(out, "{'type':%s", type);
}

void http_typed_event_end(server_text *out) {
    text_json(out, "}");
    http_event_end(out);
}

static bool is_late_fault(const http_exchange *exchange) {
    return exchange->response.is_late && exchange->fault.status;
}

/* Blocks until there is something to send, or the body has ended. */
static void refill(http_exchange *exchange) {
    exchange_response *response = &exchange->response;
    server_text *pending = &response->pending;
    pending->length = response->sent = 0;
    while (response->produce && !pending->length && !pending->failed) {
        if (!response->produce(response->state, pending))
            response->produce = NULL;
        else if (response->is_late)
            text_append(pending, " ", 1);
        if (is_late_fault(exchange))
            routes_fault_writer(exchange->route)(&exchange->fault, pending);
    }
}

static ssize_t read_block(void *user, uint64_t position, char *block, size_t room) {
    (void)position;
    http_exchange *exchange = user;
    exchange_response *response = &exchange->response;
    connection_stop_clock(exchange->connection);
    if (response->sent == response->pending.length)
        refill(exchange);
    connection_start_clock(exchange->connection);
    if (response->pending.failed) {
        fault_set_memory(&exchange->fault);
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    room = room < BLOCK_SIZE ? room : BLOCK_SIZE; /* a stream is offered more */
    size_t left = response->pending.length - response->sent, size = left < room ? left : room;
    if (!size)
        return is_late_fault(exchange) ? MHD_CONTENT_READER_END_WITH_ERROR
                                       : MHD_CONTENT_READER_END_OF_STREAM;
    memcpy(block, response->pending.data + response->sent, size);
    response->sent += size;
    connection_allow_bytes(exchange->connection, size);
    return (ssize_t)size;
}

static void replace_with_fault(http_exchange *exchange) {
    int status = exchange->fault.status;
    text_free(&exchange->response.pending);
    exchange->response = (exchange_response){.content_type = "application/json"};
    routes_fault_writer(exchange->route)(&exchange->fault, &exchange->response.pending);
    if (status == 401)
        http_add_header(exchange, "WWW-Authenticate", "Bearer");
    if (status == 405)
        http_add_header(exchange, "Allow", exchange->route->method);
    if (status == 429 || status == 503) {
        http_add_header(exchange, "Retry-After", "1");
        http_add_header(exchange, "Connection", "close");
    }
}

static void add_headers(const http_exchange *exchange, struct MHD_Response *handle) {
    const exchange_response *response = &exchange->response;
    if (response->content_type)
        MHD_add_response_header(handle, "Content-Type", response->content_type);
    for (size_t i = 0; i < response->header_count; i++)
        MHD_add_response_header(handle, response->headers[i].name, response->headers[i].value);
    if (exchange->origin)
        MHD_add_response_header(handle, "Access-Control-Allow-Origin", exchange->origin);
    MHD_add_response_header(handle, "Vary", "Origin");
    MHD_add_response_header(handle, "X-Content-Type-Options", "nosniff");
}

bool exchange_send(http_exchange *exchange) {
    if (exchange->fault.status)
        replace_with_fault(exchange);
    const exchange_response *response = &exchange->response;
    struct MHD_Response *handle = MHD_create_response_from_callback(
        response->produce ? MHD_SIZE_UNKNOWN : response->pending.length, BLOCK_SIZE, read_block,
        exchange, NULL);
    if (!handle)
        return false;
    add_headers(exchange, handle);
    connection_start_clock(exchange->connection);
    int status = exchange->fault.status ? exchange->fault.status : MHD_HTTP_OK;
    enum MHD_Result queued = MHD_queue_response(exchange->handle, (unsigned)status, handle);
    MHD_destroy_response(handle);
    return queued == MHD_YES;
}
