#include "server/service.h"

#include <time.h>

enum { DECIDERS_SHARE = 4 }; /* they may hold one part in this many of the cache's memory */

/* Pages the weights in and wakes the threads, so that the first request is as fast as others.
 * It bypasses the scheduler, whose cache and counters are for requests. */
static saker_status warm_up(saker_model *model, saker_error *error) {
    saker_generate_options options = {.size = sizeof options, .max_tokens = 1, .ids_only = true};
    saker_generation generation = {.size = sizeof generation};
    saker_sequence *sequence = NULL;
    saker_status status = saker_sequence_create(model, NULL, &sequence, error);
    if (status == SAKER_OK)
        status = saker_generate(sequence, &(saker_token){0}, 1, &options, &generation, error);
    saker_generation_clear(&generation);
    saker_sequence_free(sequence);
    return status;
}

/* A tokenizer's first grammar indexes its vocabulary. A failure is for the request that meets it.
 */
static void warm_up_grammars(const saker_tokenizer *tokenizer) {
    saker_grammar *grammar = NULL;
    saker_grammar_from_schema(tokenizer, "{}", 2, &grammar, NULL);
    saker_grammar_free(grammar);
}

saker_status service_start(server_service *service, saker_model *model, const char *name,
                           const saker_scheduler_options *options, saker_error *error) {
    saker_status status = saker_model_tokenizer(model, &service->tokenizer, error);
    if (status == SAKER_OK)
        status = warm_up(model, error);
    if (status == SAKER_OK)
        status = saker_scheduler_create(model, options, &service->scheduler, error);
    if (status != SAKER_OK)
        return status;

    warm_up_grammars(service->tokenizer);
    saker_model_info shape = {.size = sizeof shape};
    saker_scheduler_info limits = {.size = sizeof limits};
    service->tokenizer_info.size = sizeof service->tokenizer_info;
    saker_model_describe(model, &shape);
    saker_scheduler_describe(service->scheduler, &limits);
    saker_tokenizer_describe(service->tokenizer, &service->tokenizer_info);
    service->name = name;
    service->created = time(NULL);
    service->vocabulary = shape.vocabulary;
    service->max_context = (size_t)limits.max_context;
    service->max_replies = (size_t)limits.max_running + (size_t)limits.max_waiting;
    deciders_open(&service->deciders, model, limits.max_context,
                  limits.memory_bytes / DECIDERS_SHARE);
    queue_open(&service->decisions, &limits);
    service->phase = SERVICE_LIVE;
    return SAKER_OK;
}

void service_stop(server_service *service) {
    if (!service->scheduler)
        return;
    queue_close(&service->decisions);
    deciders_close(&service->deciders);
    saker_scheduler_free(service->scheduler);
}
