#include "server/request.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/guard.h"
#include "server/routes.h"

/* Most clients read no response before they have sent everything, so the body of a request that
 * is refused is still read, and dropped, up to this size. */
enum { MAX_DROPPED_BYTES = 8 * REQUEST_MAX_BYTES };

static bool has_method(const http_exchange *exchange, const char *method) {
    return strcmp(exchange->method, method) == 0;
}

static void check_route(http_exchange *exchange, const char *key) {
    const http_route *route = exchange->route;
    const char *method = has_method(exchange, "HEAD") ? "GET" : exchange->method;
    if (!route)
        fault_set(&exchange->fault, 404, "unknown_url",
                  "there is no route %.100s; OpenAI's routes start with /v1, once", exchange->path);
    else if (strcmp(method, route->method) != 0)
        fault_set(&exchange->fault, 405, NULL, "%s takes %s", route->path, route->method);
    else if (!route->needs_no_key)
        guard_check_key(exchange, key);
}

static void check_capacity(http_exchange *exchange) {
    service_phase phase = exchange->service->phase;
    if (phase == SERVICE_LOADING)
        fault_set(&exchange->fault, 503, "loading", "the model is still loading");
    else if (phase != SERVICE_LIVE)
        fault_set(&exchange->fault, 503, "stopping", "the server is stopping");
    else if (exchange->connection->ordinal > REQUEST_MAX_CONNECTIONS)
        fault_set(&exchange->fault, 429, "too_many_connections",
                  "the server takes at most %d connections", REQUEST_MAX_CONNECTIONS);
}

static void check_size(http_exchange *exchange, unsigned long long size) {
    if (size > REQUEST_MAX_BYTES)
        fault_set(&exchange->fault, 413, "request_too_large", "the body is larger than %d MiB",
                  REQUEST_MAX_BYTES >> 20);
}

bool request_begin(http_exchange *exchange, const server_options *options, bool is_loopback) {
    const char *length = http_header(exchange, "Content-Length");
    const char *encoding = http_header(exchange, "Content-Encoding");
    unsigned long long size = length ? strtoull(length, NULL, 10) : 0;
    exchange->route = routes_find(exchange->path);
    exchange->origin = guard_check_site(exchange, options, is_loopback);
    if (!has_method(exchange, "OPTIONS"))
        check_route(exchange, options->api_key);
    check_capacity(exchange);
    check_size(exchange, size);
    if (encoding && strcasecmp(encoding, "identity") != 0)
        fault_set(&exchange->fault, 415, NULL, "the body must not be compressed");
    return !exchange->fault.status ||
           (size <= MAX_DROPPED_BYTES && !http_header(exchange, "Expect"));
}

void request_receive(http_exchange *exchange, const char *bytes, size_t size) {
    check_size(exchange, exchange->body.length + size);
    if (exchange->fault.status)
        return;
    text_append(&exchange->body, bytes, size);
    connection_allow_bytes(exchange->connection, size);
}

static void answer_preflight(http_exchange *exchange) {
    const char *headers = http_header(exchange, "Access-Control-Request-Headers");
    http_add_header(exchange, "Access-Control-Allow-Methods", "GET, POST");
    http_add_header(exchange, "Access-Control-Max-Age", "600");
    if (headers)
        http_add_header(exchange, "Access-Control-Allow-Headers", headers);
    if (http_header(exchange, "Access-Control-Request-Private-Network"))
        http_add_header(exchange, "Access-Control-Allow-Private-Network", "true");
    http_respond(exchange, NULL, "", 0);
}

static void parse_body(http_exchange *exchange) {
    server_text copy = {0}; /* parsing overwrites the body */
    if (exchange->route->refuses_repeats && exchange->body.length)
        text_append(&copy, exchange->body.data, exchange->body.length);
    exchange->body.failed |= copy.failed;
    exchange->json = http_parse(exchange, &exchange->body);
    saker_error error;
    if (field_object(http_body(exchange)) && copy.length)
        fault_check(&exchange->fault, saker_schema_check_keys(copy.data, copy.length, &error),
                    &error, NULL);
    text_free(&copy);
}

void request_handle(http_exchange *exchange) {
    connection_stop_clock(exchange->connection);
    if (!exchange->fault.status && has_method(exchange, "POST"))
        parse_body(exchange);
    if (exchange->fault.status)
        return;
    if (has_method(exchange, "OPTIONS"))
        answer_preflight(exchange);
    else
        exchange->route->handle(exchange);
}
