#include "server/status.h"

#include <inttypes.h>
#include <string.h>

#include "server/page.h"
#include "server/service.h"

void status_root(http_exchange *exchange) {
    const char *accepted = http_header(exchange, "Accept");
    http_add_header(exchange, "Vary", "Accept");
    if (accepted && strstr(accepted, "text/html")) {
        page_index(exchange);
        return;
    }
    server_text out = {0};
    text_json(&out, "{'service':'saker','status':'live','model':%s,'version':%s}",
              http_service(exchange)->name, saker_version());
    http_respond_json(exchange, &out);
}

void status_health(http_exchange *exchange) {
    server_text out = {0};
    text_json(&out, "{'ok':true,'status':'live'}");
    http_respond_json(exchange, &out);
}

void status_write_ill_health(const server_fault *fault, server_text *out) {
    text_json(out, "{'ok':false,'status':%s,'message':%s}", fault->code ? fault->code : "refused",
              fault->message);
}

static void write_heading(server_text *out, const char *type, const char *name, const char *help) {
    text_printf(out, "# HELP saker_%s %s\n# TYPE saker_%s %s\n", name, help, name, type);
}

static void write_metric(server_text *out, const char *type, const char *name, uint64_t value,
                         const char *help) {
    write_heading(out, type, name, help);
    text_printf(out, "saker_%s %" PRIu64 "\n", name, value);
}

static void write_gauges(server_text *out, const server_service *service,
                         const saker_scheduler_info *info) {
    const char *type = "gauge";
    write_metric(out, type, "connections", service->connections.count, "Open connections.");
    write_metric(out, type, "replies_running", info->running, "Replies that share the steps.");
    write_metric(out, type, "replies_waiting", info->waiting, "Replies in the queue.");
    write_metric(out, type, "cache_memory_bytes", info->memory_used, "State in memory.");
    write_metric(out, type, "cache_memory_limit_bytes", info->memory_bytes, "Its budget.");
    write_metric(out, type, "cache_disk_bytes", info->disk_used, "State in the state folder.");
    write_metric(out, type, "cache_disk_limit_bytes", info->disk_bytes, "Its budget.");
}

static void write_counters(server_text *out, const saker_scheduler_info *info) {
    const char *type = "counter";
    write_metric(out, type, "replies_total", info->requests, "Replies that have ended.");
    write_metric(out, type, "prompt_tokens_total", info->prompt_tokens, "Their prompts' tokens.");
    write_metric(out, type, "cached_tokens_total", info->reused_tokens,
                 "Prompt tokens that were not computed again.");
    write_metric(out, type, "generated_tokens_total", info->generated_tokens, "Tokens of replies.");
    write_metric(out, type, "drafted_tokens_total", info->drafted_tokens, "Guesses checked.");
    write_metric(out, type, "accepted_tokens_total", info->accepted_tokens, "Right guesses.");
    write_metric(out, type, "steps_total", info->steps, "Steps through the model.");
    write_metric(out, type, "computed_tokens_total", info->computed_tokens, "Rows of those steps.");
    write_metric(out, type, "restored_tokens_total", info->restored_tokens,
                 "Tokens read from the state folder.");
    write_metric(out, type, "evicted_tokens_total", info->evicted_tokens,
                 "Tokens dropped from memory to make room.");
    write_metric(out, type, "preemptions_total", info->preemptions,
                 "Times that a reply gave up its memory, to go on later.");
}

static void write_decisions(server_text *out, const server_service *service) {
    write_metric(out, "gauge", "decisions_running", service->decisions.running,
                 "Decisions that take turns at the model.");
    write_metric(out, "gauge", "decisions_waiting", service->decisions.waiting,
                 "Decisions in their queue.");
    write_metric(out, "gauge", "schemas_cached", service->deciders.count, "Compiled schemas.");
    write_metric(out, "gauge", "schema_cache_bytes", service->deciders.bytes,
                 "Their state, which is part of the state in memory.");
    write_metric(out, "gauge", "schema_cache_limit_bytes", service->deciders.max_bytes,
                 "Its budget.");
    write_metric(out, "counter", "decisions_total", service->decided,
                 "Requests for decisions that have left the queue.");
    write_metric(out, "counter", "decision_prompt_tokens_total", service->decided_tokens,
                 "Tokens of their prompts, but for the naive mode's.");
    write_metric(out, "counter", "decision_cached_tokens_total", service->decided_cached_tokens,
                 "Those that were not computed again.");
}

/* The layers are a gauge, since drafts that miss make them fall. */
static void write_early_exits(server_text *out, const server_service *service) {
    write_metric(out, "counter", "early_exits_total", service->early_exits,
                 "Replies that skipped layers.");
    write_heading(out, "gauge", "saved_layers", "Passes through a layer that they saved.");
    text_printf(out, "saker_saved_layers %" PRId64 "\n", (int64_t)service->saved_layers);
}

static void write_experts(server_text *out, const expert_panel *panel, shelf_figures shelf) {
    write_heading(out, "counter", "expert_requests_total", "Requests, by who answered and why.");
    for (const server_expert *expert = panel->experts; expert < panel->experts + panel->count;
         expert++)
        for (size_t kind = 0; kind < ROUTE_KINDS; kind++) {
            text_printf(out, "saker_expert_requests_total{expert=\"");
            for (const char *at = expert->entry->name; *at; at++)
                text_printf(out, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
            text_printf(out, "\",route=\"%s\"} %zu\n", route_kind_names[kind],
                        (size_t)expert->requests[kind]);
        }
    write_metric(out, "counter", "routings_total", panel->routings, "Requests that were routed.");
    write_metric(out, "counter", "routing_failures_total", panel->routing_failures,
                 "Decisions of the router that failed.");
    write_heading(out, "counter", "routing_seconds_total", "Time that requests spent on routing.");
    text_printf(out, "saker_routing_seconds_total %.6f\n",
                (double)panel->routing_microseconds / 1e6);
    write_metric(out, "gauge", "expert_models_loaded", shelf.loaded,
                 "Models besides the main one.");
    write_metric(out, "gauge", "expert_models_bytes", shelf.bytes, "Their share of the memory.");
    write_metric(out, "counter", "expert_model_loads_total", shelf.loads,
                 "Times that one was loaded.");
}

static void write_by_phase(server_text *out, const char *type, const char *name, double prefill,
                           double decode, const char *help) {
    write_heading(out, type, name, help);
    text_printf(out, "saker_%s{phase=\"prefill\"} %.15g\n", name, prefill);
    text_printf(out, "saker_%s{phase=\"decode\"} %.15g\n", name, decode);
}

static double ratio(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

static void write_streaming(server_text *out, const saker_model *model) {
    saker_memory_info memory = {.size = sizeof memory};
    saker_model_describe_memory(model, &memory);
    if (!memory.expert_cache_bytes)
        return;
    const saker_expert_traffic *a = &memory.prefill, *b = &memory.decode;
    write_metric(out, "gauge", "streaming_cache_limit_bytes", memory.expert_cache_bytes,
                 "The budget for experts that stream from disk.");
    write_by_phase(out, "counter", "streaming_hits_total", (double)a->hits, (double)b->hits,
                   "Experts that a step found in memory.");
    write_by_phase(out, "counter", "streaming_misses_total", (double)a->misses, (double)b->misses,
                   "Experts that a step had to read.");
    write_by_phase(out, "counter", "streaming_read_bytes_total", (double)a->read_bytes,
                   (double)b->read_bytes, "Their bytes.");
    write_by_phase(out, "counter", "streaming_stall_seconds_total", a->stall_seconds,
                   b->stall_seconds, "Time in which a step only waited for them.");
    write_by_phase(out, "gauge", "streaming_hit_ratio", ratio(a->hits, a->hits + a->misses),
                   ratio(b->hits, b->hits + b->misses), "The share of hits since the start.");
    write_by_phase(out, "gauge", "streaming_read_bytes_per_token", ratio(a->read_bytes, a->tokens),
                   ratio(b->read_bytes, b->tokens), "Bytes read for each row since the start.");
}

void status_metrics(http_exchange *exchange) {
    server_service *service = http_service(exchange);
    saker_scheduler_info info = served_figures(&service->main);
    server_text out = {0};
    if (service->panel.count)
        write_experts(&out, &service->panel, shelf_describe(&service->panel.shelf, &info));
    write_gauges(&out, service, &info);
    write_counters(&out, &info);
    write_decisions(&out, service);
    write_early_exits(&out, service);
    write_streaming(&out, service->main.model);
    write_heading(&out, "counter", "responses_total", "HTTP responses.");
    for (const int *digit = (const int[]){2, 4, 5, 0}; *digit; digit++)
        text_printf(&out, "saker_responses_total{status=\"%dxx\"} %zu\n", *digit,
                    (size_t)service->responses[*digit]);
    http_respond_text(exchange, "text/plain; version=0.0.4; charset=utf-8", &out);
}
