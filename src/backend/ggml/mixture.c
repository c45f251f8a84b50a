/* Mixtures of experts. Those on the device are chosen there too, so a step stays one graph. Those
 * that stream run on the CPU, between two graphs. */
#include <float.h>
#include <stdlib.h>

#include "backend/ggml/ranks.h"
#include "backend/ggml/weights/weights.h"

typedef struct picks {
    ggml_tensor *experts; /* [chosen, rows] */
    ggml_tensor *weights; /* [1, chosen, rows] */
} picks;

static ggml_tensor *bar_lesser_groups(ggml_context *context, const sk_routing *routing,
                                      ggml_tensor *merits) {
    size_t groups = (size_t)routing->groups, size = (size_t)routing->experts / groups;
    size_t rows = sk_extent_of(merits, 1);
    ggml_tensor *grouped = sk_reshape(context, merits, size, groups * rows, 1, 1);
    ggml_tensor *two = sk_values_at(context, grouped, sk_best(context, grouped, 2));
    ggml_tensor *sums = ggml_sum_rows(context, sk_reshape(context, two, 2, groups * rows, 1, 1));
    ggml_tensor *bars = sk_bar_all_but(context, sk_reshape(context, sums, groups, rows, 1, 1),
                                       (size_t)routing->chosen_groups);
    grouped = ggml_add(context, grouped, sk_reshape(context, bars, 1, groups * rows, 1, 1));
    return sk_reshape(context, grouped, groups * size, rows, 1, 1);
}

static picks choose(sk_gpu *gpu, const sk_routing *routing) {
    ggml_context *context = gpu->context;
    size_t chosen = (size_t)routing->chosen, rows = gpu->active_count;
    ggml_tensor *merits = gpu->registers[SK_AFFINITIES], *scores;
    if (routing->scoring == SK_SOFTMAX) {
        scores = ggml_soft_max(context, merits);
    } else {
        ggml_tensor *biases = sk_gpu_vector(gpu, routing->biases, (size_t)routing->experts);
        scores = ggml_sigmoid(context, merits);
        merits = ggml_add(context, scores, biases);
    }
    if (routing->chosen_groups < routing->groups)
        merits = bar_lesser_groups(context, routing, merits);
    ggml_tensor *experts = sk_best(context, merits, chosen);
    ggml_tensor *weights = sk_values_at(context, scores, experts);
    if (routing->normalized) {
        weights = sk_reshape(context, weights, chosen, rows, 1, 1);
        ggml_tensor *sums = ggml_clamp(context, ggml_sum_rows(context, weights), 1e-20f, FLT_MAX);
        weights = sk_reshape(context, ggml_div(context, weights, sums), 1, chosen, rows, 1);
    }
    if (routing->scale != 1)
        weights = ggml_scale(context, weights, routing->scale);
    return (picks){experts, weights};
}

/* Gives each pick's output, [width, chosen, rows]. */
static ggml_tensor *run_experts(sk_gpu *gpu, const sk_mixture *mixture, ggml_tensor *chosen) {
    ggml_context *context = gpu->context;
    sk_gpu_matrix gate = sk_gpu_find_experts(gpu, mixture, SK_EXPERT_GATE);
    sk_gpu_matrix up = sk_gpu_find_experts(gpu, mixture, SK_EXPERT_UP);
    sk_gpu_matrix down = sk_gpu_find_experts(gpu, mixture, SK_EXPERT_DOWN);
    ggml_tensor *x = sk_gpu_normalize(gpu, &mixture->norm, gpu->registers[SK_RESIDUAL]);
    x = sk_reshape(context, x, gpu->width, 1, gpu->active_count, 1);
    ggml_tensor *for_gate = sk_gpu_transform(gpu, &gate, x, chosen);
    ggml_tensor *for_up =
        sk_gpu_transform_alike(&gate, &up) ? for_gate : sk_gpu_transform(gpu, &up, x, chosen);
    ggml_tensor *gates = ggml_mul_mat_id(context, gate.weights, for_gate, chosen);
    ggml_tensor *inner =
        ggml_swiglu_split(context, gates, ggml_mul_mat_id(context, up.weights, for_up, chosen));
    return ggml_mul_mat_id(context, down.weights, sk_gpu_transform(gpu, &down, inner, chosen),
                           chosen);
}

static void add_resident(sk_gpu *gpu, const sk_mixture *mixture) {
    ggml_context *context = gpu->context;
    picks picked = choose(gpu, &mixture->routing);
    ggml_tensor *outputs =
        ggml_mul(context, run_experts(gpu, mixture, picked.experts), picked.weights);
    ggml_tensor *ranks[SK_MAX_CHOSEN], **sum = &gpu->registers[SK_RESIDUAL];
    int32_t chosen = mixture->routing.chosen;
    for (int32_t rank = 0; rank < chosen; rank++) /* first, so that devices can fuse the sums */
        ranks[rank] = ggml_view_2d(context, outputs, outputs->ne[0], outputs->ne[2], outputs->nb[2],
                                   (size_t)rank * outputs->nb[1]);
    for (int32_t rank = 0; rank < chosen; rank++)
        *sum = ggml_add(context, *sum, ranks[rank]);
}

static ggml_tensor *shared_output(sk_gpu *gpu, const sk_mixture *mixture) {
    if (!mixture->gated_shared)
        return gpu->registers[SK_COMMON];
    return ggml_mul(gpu->context, gpu->registers[SK_COMMON],
                    ggml_sigmoid(gpu->context, gpu->registers[SK_COMMON_GATE]));
}

/* `room` is for the rows' affinities, and then for the shared expert's outputs. */
static void add_streamed_in(sk_gpu *gpu, const sk_mixture *mixture, sk_batch_row *rows,
                            float *room) {
    size_t count = gpu->active_count, affinities = count * (size_t)mixture->routing.experts;
    sk_gpu_output(gpu, gpu->registers[SK_AFFINITIES], 0, affinities, room);
    if (mixture->has_shared)
        sk_gpu_output(gpu, shared_output(gpu, mixture), 0, count * gpu->width, room + affinities);
    float *residual = sk_gpu_pause(gpu);
    if (!residual)
        return;
    for (size_t i = 0; i < count; i++) {
        rows[i] = *sk_gpu_row(gpu, i);
        rows[i].carried = residual + i * gpu->width;
    }
    sk_cpu_mix_for_guest(gpu->host, &(sk_batch){rows, count}, mixture, room, &gpu->failure);
    for (size_t i = 0; i < count * gpu->width; i++)
        residual[i] += room[affinities + i];
}

static void add_streamed(sk_gpu *gpu, const sk_mixture *mixture) {
    size_t floats = (size_t)mixture->routing.experts + gpu->width;
    sk_batch_row *rows = calloc(gpu->active_count, sizeof *rows);
    float *room = calloc(gpu->active_count, floats * sizeof *room);
    if (rows && room)
        add_streamed_in(gpu, mixture, rows, room);
    else
        (void)sk_fail_memory(sk_gpu_error(gpu));
    free(room);
    free(rows);
}

/* Nothing can be fetched ahead, so `mix` does it all. */
static saker_status route(sk_backend *backend, const sk_mixture *mixture, saker_error *error) {
    (void)mixture;
    return sk_gpu_status((sk_gpu *)backend, error);
}

static saker_status mix(sk_backend *backend, const sk_mixture *mixture, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    if (!sk_gpu_has_rows(gpu))
        return sk_gpu_status(gpu, error);
    if (mixture->cache) {
        add_streamed(gpu, mixture);
        return sk_gpu_status(gpu, error);
    }
    add_resident(gpu, mixture);
    if (mixture->has_shared)
        gpu->registers[SK_RESIDUAL] =
            ggml_add(gpu->context, gpu->registers[SK_RESIDUAL], shared_output(gpu, mixture));
    return sk_gpu_status(gpu, error);
}

const sk_mixture_ops sk_gpu_mixture_ops = {.route = route, .mix = mix};
