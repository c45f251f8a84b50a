/* Checking a scheduler's options, and filling in those that depend on the model and the machine. */
#include <inttypes.h>

#include "base/cpu.h"
#include "engine/schedule/internal.h"

enum { DEFAULT_RUNNING = 32, DEFAULT_WAITING = 256, MOST_RUNNING = 1000, MOST_WAITING = 1 << 20 };

_Static_assert(SK_PROMPT_ROWS + MOST_RUNNING * SK_STREAM_ROWS <= SAKER_MAX_STEP_ROWS,
               "all running requests fit one step");

static const uint64_t default_disk_bytes = (uint64_t)16 << 30;

static saker_status settle_count(int32_t *count, const char *name, int32_t preset, int32_t most,
                                 saker_error *error) {
    if (*count < 0 || *count > most)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "%s must be from 1 to %d, not %d", name, most,
                       *count);
    if (*count == 0)
        *count = preset;
    return SAKER_OK;
}

static uint64_t default_memory_bytes(const saker_model *model, const saker_model_info *info) {
    if (model->has_budget)
        return model->memory.state_bytes;
    if (model->on_gpu) /* whose pools grow in strides, and whose graphs need room too */
        return model->memory.state_bytes / 2;
    /* Weights are mapped, so a model that fills the memory still leaves some. */
    uint64_t size = (uint64_t)sk_memory_size();
    return SK_MAX((size - SK_MIN(info->weight_bytes, size)) / 2, size / 16);
}

/* In whole pages, and at least one. */
static int32_t longest_context(const saker_model *model, uint64_t budget) {
    size_t fits = 1, too_many = SAKER_MAX_SEQUENCE_LENGTH / SK_PAGE_TOKENS + 1;
    while (fits + 1 < too_many) {
        size_t pages = (fits + too_many) / 2;
        if (saker_model_state_needed(model, pages * SK_PAGE_TOKENS) <= budget)
            fits = pages;
        else
            too_many = pages;
    }
    return (int32_t)fits * SK_PAGE_TOKENS;
}

static saker_status settle_context(saker_scheduler_options *options, const saker_model *model,
                                   int32_t trained_length, saker_error *error) {
    int32_t most = longest_context(model, options->memory_bytes);
    int32_t preset = trained_length ? SK_MIN(trained_length, most) : most;
    SK_TRY(settle_count(&options->max_context, "max_context", preset, SAKER_MAX_SEQUENCE_LENGTH,
                        error));
    uint64_t needed = saker_model_state_needed(model, (size_t)options->max_context);
    if (needed > options->memory_bytes)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "a context of %d tokens needs %" PRIu64
                       " bytes, and the memory budget is %" PRIu64,
                       options->max_context, needed, options->memory_bytes);
    return SAKER_OK;
}

saker_status sk_settle_limits(const saker_model *model, saker_scheduler_options *options,
                              saker_error *error) {
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(model, &info);
    if (options->memory_bytes == 0)
        options->memory_bytes = default_memory_bytes(model, &info);
    if (!options->state_folder)
        options->disk_bytes = 0;
    else if (options->disk_bytes == 0)
        options->disk_bytes = default_disk_bytes;
    SK_TRY(
        settle_count(&options->max_running, "max_running", DEFAULT_RUNNING, MOST_RUNNING, error));
    SK_TRY(
        settle_count(&options->max_waiting, "max_waiting", DEFAULT_WAITING, MOST_WAITING, error));
    return settle_context(options, model, info.trained_length, error);
}
