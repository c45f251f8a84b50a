#include <string.h>

#include "server/openai/openai.h"
#include "server/service.h"

static void write_model(const server_service *service, server_text *out) {
    text_json(out, "{'id':%s,'object':'model','created':%lld,'owned_by':'saker'", service->name,
              service->created);
    text_json(out, "'max_model_len':%zu,'context_length':%zu}", service->max_context,
              service->max_context);
}

void openai_list_models(http_exchange *exchange) {
    server_text out = {0};
    text_json(&out, "{'object':'list','data':[");
    write_model(http_service(exchange), &out);
    text_json(&out, "]}");
    http_respond_json(exchange, &out);
}

void openai_show_model(http_exchange *exchange) {
    const server_service *service = http_service(exchange);
    if (strcmp(http_path(exchange) + strlen("/v1/models/"), service->name) != 0) {
        fault_set(http_fault(exchange), 404, "model_not_found", "the only model here is %s",
                  service->name);
        return;
    }
    server_text out = {0};
    write_model(service, &out);
    http_respond_json(exchange, &out);
}
