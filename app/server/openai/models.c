/* The models that a request may name: the main one, and then the experts. */
#include <string.h>

#include "server/openai/openai.h"
#include "server/service.h"

/* Leaves the object open. */
static void begin_model(const server_service *service, const char *name, server_text *out) {
    text_json(out, "{'id':%s,'object':'model','created':%lld,'owned_by':'saker'", name,
              service->created);
}

static void write_context(const server_service *service, server_text *out) {
    size_t length = service->main.max_context;
    text_json(out, "'max_model_len':%zu,'context_length':%zu", length, length);
}

static void write_main(const server_service *service, server_text *out) {
    begin_model(service, service->name, out);
    write_context(service, out);
    text_json(out, "}");
}

/* The context of another model is known only while that is loaded. */
static void write_expert(const server_service *service, const server_expert *expert,
                         server_text *out) {
    begin_model(service, expert->entry->name, out);
    if (!expert->slot)
        write_context(service, out);
    text_json(out, "'description':%s}", expert->entry->description);
}

void openai_list_models(http_exchange *exchange) {
    const server_service *service = http_service(exchange);
    server_text out = {0};
    text_json(&out, "{'object':'list','data':[");
    write_main(service, &out);
    for (size_t i = 0; i < service->panel.count; i++)
        write_expert(service, &service->panel.experts[i], &out);
    text_json(&out, "]}");
    http_respond_json(exchange, &out);
}

void openai_show_model(http_exchange *exchange) {
    const server_service *service = http_service(exchange);
    const expert_panel *panel = &service->panel;
    const char *name = http_path(exchange) + strlen("/v1/models/");
    size_t index = panel->count ? experts_file_find(panel->models.experts, name) : 0;
    server_text out = {0};
    if (index < panel->count)
        write_expert(service, &panel->experts[index], &out);
    else if (strcmp(name, service->name) == 0)
        write_main(service, &out);
    else
        fault_set(http_fault(exchange), 404, "model_not_found", "the only model here is %s%s",
                  service->name, panel->count ? ", with the experts that /v1/models lists" : "");
    http_respond_json(exchange, &out);
}
