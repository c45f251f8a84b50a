/* What a handler can ask of its request, and what lives as long as it. */
#include "server/exchange.h"

#include <stdlib.h>

#include "server/parse.h"

typedef struct kept_thing {
    struct kept_thing *next;
    void *thing;
    void (*release)(void *thing);
} kept_thing;

server_service *http_service(const http_exchange *exchange) {
    return exchange->service;
}

expert_choice *http_choice(http_exchange *exchange) {
    return &exchange->choice;
}

const served_model *http_model(const http_exchange *exchange) {
    return exchange->choice.model ? exchange->choice.model : &exchange->service->main;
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

void http_count_omission(http_exchange *exchange) {
    exchange->omissions++;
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
    text_free(&exchange->response.pending);
}
