#include "server/served.h"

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

saker_status served_start(served_model *served, saker_model *model,
                          const saker_scheduler_options *options, saker_error *error) {
    saker_status status = saker_model_tokenizer(model, &served->tokenizer, error);
    if (status == SAKER_OK)
        status = warm_up(model, error);
    if (status == SAKER_OK)
        status = saker_scheduler_create(model, options, &served->scheduler, error);
    if (status != SAKER_OK)
        return status;

    warm_up_grammars(served->tokenizer);
    saker_model_info shape = {.size = sizeof shape};
    saker_scheduler_info limits = served_figures(served);
    served->tokenizer_info.size = sizeof served->tokenizer_info;
    served->model = model;
    saker_model_describe(model, &shape);
    saker_tokenizer_describe(served->tokenizer, &served->tokenizer_info);
    served->vocabulary = shape.vocabulary;
    served->max_context = (size_t)limits.max_context;
    served->max_replies = (size_t)limits.max_running + (size_t)limits.max_waiting;
    return SAKER_OK;
}

void served_stop(served_model *served) {
    saker_scheduler_free(served->scheduler);
    *served = (served_model){0};
}

saker_scheduler_info served_figures(const served_model *served) {
    saker_scheduler_info info = {.size = sizeof info};
    saker_scheduler_describe(served->scheduler, &info);
    return info;
}

void served_add_figures(saker_scheduler_info *sum, const saker_scheduler_info *more) {
    sum->memory_bytes += more->memory_bytes;
    sum->running += more->running;
    sum->waiting += more->waiting;
    sum->memory_used += more->memory_used;
    sum->requests += more->requests;
    sum->steps += more->steps;
    sum->computed_tokens += more->computed_tokens;
    sum->prompt_tokens += more->prompt_tokens;
    sum->reused_tokens += more->reused_tokens;
    sum->generated_tokens += more->generated_tokens;
    sum->restored_tokens += more->restored_tokens;
    sum->written_bytes += more->written_bytes;
    sum->evicted_tokens += more->evicted_tokens;
    sum->preemptions += more->preemptions;
    sum->drafted_tokens += more->drafted_tokens;
    sum->accepted_tokens += more->accepted_tokens;
}
