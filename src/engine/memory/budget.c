#include "engine/memory/budget.h"

#include "backend/gpu.h"
#include "backend/streaming/expert_cache.h"
#include "base/memory.h"

enum {
    PROGRAM_BYTES = 32 << 20,
    THREAD_BYTES = 1 << 20,
    TENSOR_BYTES = 2 << 10, /* what is left of reading its directory entry, and binding it */
    WINDOW_TOKENS = 4096,
    WIDE_REGISTERS = 5, /* as many as this hold all of a row's registers and prepared inputs */
    LEAST_CACHED = 2,   /* one expert to compute with, and one to read */
    LEAST_STREAMED_ROWS = 512,
    MOST_STREAMED_ROWS = 4096,
    MINOR_SHARE = 16, /* a longer step and more state each get this part of a surplus */
};

static void add_weights(sk_needs *needs, const sk_network *network) {
    size_t widest = 0, expert = 0, matrices = 0;
    for (const sk_weight *weight = network->weights; weight; weight = weight->next) {
        size_t bytes = weight->role == SK_ROLE_TABLE ? 0 : sk_matrix_bytes(&weight->matrix);
        needs->fixed += TENSOR_BYTES;
        if (weight->role == SK_ROLE_EXPERT) {
            needs->experts += bytes;
            expert = bytes + (matrices++ % SK_EXPERT_MATRICES ? expert : 0);
            needs->largest_expert = SK_MAX(needs->largest_expert, expert);
        } else {
            needs->fixed += bytes;
        }
        if (weight->layer >= 0 && weight->role != SK_ROLE_TABLE && weight->role != SK_ROLE_VECTOR)
            widest = SK_MAX(widest, SK_MAX(weight->matrix.rows, weight->matrix.columns));
    }
    size_t chosen = network->mixtures ? (size_t)network->mixtures->routing.chosen : 0;
    needs->row += (WIDE_REGISTERS * widest + chosen * (size_t)network->shape.width) * sizeof(float);
}

static void add_model(sk_needs *needs, const saker_model *model) {
    add_weights(needs, &model->network);
    const sk_attachment *file;
    for (size_t i = 0; (file = sk_checkpoint_attachment_at(model->checkpoint, i)); i++)
        needs->fixed += file->bytes.size;
}

sk_needs sk_model_needs(const saker_model *model) {
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(model, &info);
    size_t window =
        (size_t)SK_MIN(info.trained_length ? info.trained_length : INT32_MAX, WINDOW_TOKENS);
    sk_needs needs = {.fixed = PROGRAM_BYTES + (uint64_t)info.threads * THREAD_BYTES,
                      .state = saker_model_state_needed(model, window)};
    if (model->drafter && !model->drafter->is_mtp) { /* which never streams */
        add_model(&needs, model->drafter);
        needs.fixed += needs.experts;
        needs.experts = needs.largest_expert = 0;
    }
    add_model(&needs, model);
    return needs;
}

uint64_t sk_choose_budget(const saker_model *model, const saker_model_options *options) {
    if (options->memory_bytes)
        return options->memory_bytes;
    uint64_t host = sk_memory_available("/proc/meminfo");
    uint64_t device = model->on_gpu ? ((const sk_gpu_backend *)model->backend)->free_bytes : 0;
    return (device ? SK_MIN(device, host) : host) / 10 * 9;
}

saker_memory_info sk_divide_budget(const sk_needs *needs, uint64_t budget) {
    uint64_t cache = LEAST_CACHED * sk_cached_expert_bytes(needs->largest_expert);
    uint64_t streamed = needs->fixed + needs->state + LEAST_STREAMED_ROWS * needs->row + cache;
    uint64_t whole =
        needs->fixed + needs->state + LEAST_STREAMED_ROWS * needs->row + needs->experts;
    saker_memory_info plan = {.budget_bytes = budget,
                              .least_bytes = SK_MIN(streamed, whole),
                              .whole_bytes = whole,
                              .state_bytes = needs->state,
                              .expert_bytes = needs->experts,
                              .prompt_rows = SK_STEP_ROWS};
    budget = SK_MAX(budget, plan.least_bytes);
    if (budget >= whole) {
        plan.state_bytes += budget - whole;
        return plan;
    }
    /* A prompt's step reads nearly every expert, so the fewer steps the better. */
    uint64_t surplus = budget - streamed, share = surplus / MINOR_SHARE;
    uint64_t more_rows = SK_MIN(share / needs->row, MOST_STREAMED_ROWS - LEAST_STREAMED_ROWS);
    plan.prompt_rows = LEAST_STREAMED_ROWS + (int32_t)more_rows;
    plan.state_bytes += share;
    plan.expert_cache_bytes = cache + surplus - share - more_rows * needs->row;
    return plan;
}
