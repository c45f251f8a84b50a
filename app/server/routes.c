#include "server/routes.h"

#include <string.h>

#include "server/anthropic/anthropic.h"
#include "server/decide/decide.h"
#include "server/openai/openai.h"
#include "server/page.h"
#include "server/responses/responses.h"
#include "server/status.h"
#include "server/tokenize.h"

static const http_route routes[] = {
    {"GET", "/", status_root, .needs_no_key = true},
    {"GET", "/decide", page_decide, .needs_no_key = true},
    {"GET", "/web/*", page_file, .needs_no_key = true},
    {"GET", "/health", status_health, status_write_ill_health, .needs_no_key = true},
    {"GET", "/metrics", .handle = status_metrics},
    {"GET", "/v1/models", .handle = openai_list_models},
    {"GET", "/v1/models/*", .handle = openai_show_model},
    {"POST", "/v1/chat/completions", .handle = openai_chat},
    {"POST", "/v1/completions", .handle = openai_complete},
    {"POST", "/v1/responses", .handle = responses_create},
    {"POST", "/v1/messages", anthropic_create_message, .write_fault = anthropic_write_fault},
    {"POST", "/v1/messages/count_tokens", anthropic_count_tokens,
     .write_fault = anthropic_write_fault},
    {"POST", "/tokenize", .handle = tokenize_handle},
    {"POST", "/v1/decisions", .handle = decide_in_parallel, .refuses_repeats = true},
    {"POST", "/v1/systemone", .handle = systemone_answer, .refuses_repeats = true},
    {"POST", "/api/run-parallel", .handle = decide_in_parallel, .refuses_repeats = true},
    {"POST", "/api/run-rlcd", .handle = decide_in_parallel, .refuses_repeats = true},
    {"POST", "/api/run-naive", .handle = decide_naively, .refuses_repeats = true},
    {"POST", "/api/stream-naive", .handle = decide_naively_in_a_stream, .refuses_repeats = true},
    {"POST", "/api/compare", .handle = decide_both_ways, .refuses_repeats = true},
    {"GET", "/api/presets", .handle = decide_list_presets},
    {"GET", "/api/profiles", .handle = decide_list_profiles},
};

const http_route *routes_find(const char *path) {
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
        size_t length = strcspn(routes[i].path, "*");
        if (strncmp(path, routes[i].path, length) == 0 && (routes[i].path[length] || !path[length]))
            return &routes[i];
    }
    return NULL;
}

http_fault_writer *routes_fault_writer(const http_route *route) {
    return route && route->write_fault ? route->write_fault : openai_write_fault;
}
