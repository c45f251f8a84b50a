/* One layer of Gated DeltaNet, over the tokens of all waves. */
#include <math.h>

#include "backend/ggml/recurrence/internal.h"
#include "backend/ggml/shapes.h"
#include "backend/ggml/weights/weights.h"

/* Added to the squared length of a query or key, whatever the model's other norms use. */
static const float length_epsilon = 1e-6f;

typedef struct layer {
    sk_gpu *gpu;
    ggml_context *context;
    const sk_recurrence *op;
    const sk_gpu_pieces *pool;
    const sk_recurrence_shape *shape;
    const sk_schedule *schedule;
} layer;

static ggml_tensor *plane(const layer *self, sk_piece_kind kind, size_t side) {
    return sk_cells_plane(&self->pool->cells[kind], self->op->pool_layer, side);
}

static void move_rows(const layer *self, ggml_tensor *from, sk_row_moves moves, ggml_tensor *to) {
    if (moves.from)
        ggml_set_rows(self->context, to, ggml_get_rows(self->context, from, moves.from), moves.to);
}

/* Logs the step's inputs, and gives those that each token reads: [inputs, tokens, taps]. */
static ggml_tensor *exchange_inputs(const layer *self) {
    ggml_context *context = self->context;
    const sk_schedule *schedule = self->schedule;
    ggml_tensor *const *registers = self->gpu->registers;
    ggml_tensor *rates = ggml_concat(context, registers[SK_STRENGTHS], registers[SK_DECAYS], 0);
    ggml_tensor *table = ggml_concat(context, registers[SK_CHANNELS], rates, 0);
    for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++) {
        ggml_tensor *stored = plane(self, kind, SK_INPUT_PLANE);
        table =
            ggml_concat(context, table, ggml_get_rows(context, stored, schedule->reads[kind]), 1);
    }
    for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++)
        move_rows(self, table, schedule->writes[kind], plane(self, kind, SK_INPUT_PLANE));
    return sk_reshape(context, ggml_get_rows(context, table, schedule->taps),
                      sk_extent_of(table, 0), schedule->tokens, self->shape->taps, 1);
}

static ggml_tensor *convolve(const layer *self, ggml_tensor *inputs) {
    ggml_context *context = self->context;
    size_t channels = sk_channel_count(self->shape), taps = self->shape->taps;
    const float *weights = self->op->convolution;
    sk_constant kernel = {{weights, SK_VALUES_OF}, {channels, 1, taps}, .source = weights};
    ggml_tensor *terms = ggml_mul(context, sk_view(context, inputs, 0, 0, channels),
                                  sk_gpu_constant(self->gpu, &self->gpu->own, &kernel));
    ggml_tensor *sum = sk_view(context, terms, 2, 0, 1);
    for (size_t tap = 1; tap < taps; tap++)
        sum = ggml_add(context, sum, sk_view(context, terms, 2, tap, 1));
    return ggml_silu(context, sum);
}

/* Queries or keys of this length, from channel `first` on, for each value head. */
static ggml_tensor *take_keys(const layer *self, ggml_tensor *channels, size_t first,
                              float length) {
    ggml_context *context = self->context;
    size_t size = self->shape->key_size, heads = self->shape->key_heads;
    size_t group = self->shape->value_heads / heads, tokens = self->schedule->tokens;
    bool tiled = self->op->tiled_heads;
    ggml_tensor *x = sk_reshape(context, sk_slice(context, channels, 0, first, heads * size), size,
                                tiled ? heads : 1, tiled ? 1 : heads, tokens);
    x = ggml_rms_norm(context, x, length_epsilon / (float)size);
    x = ggml_scale(context, x, length / sqrtf((float)size));
    if (group > 1)
        x = ggml_repeat_4d(context, x, (int64_t)size, (int64_t)(tiled ? heads : group),
                           (int64_t)(tiled ? group : heads), (int64_t)tokens);
    return sk_pad(context, sk_reshape(context, x, size, heads * group, tokens, 1),
                  self->pool->state_size);
}

/* Each as [size or 1, value heads, tokens]. */
static sk_delta_inputs prepare_tokens(const layer *self, ggml_tensor *inputs) {
    ggml_context *context = self->context;
    const sk_recurrence_shape *shape = self->shape;
    size_t heads = shape->value_heads, keys = shape->key_heads * shape->key_size;
    size_t tokens = self->schedule->tokens, first_rate = sk_channel_count(shape);
    ggml_tensor *channels = convolve(self, inputs), *is_real = self->schedule->is_real;
    sk_delta_inputs all;
    all.queries =
        take_keys(self, channels, 0, sqrtf((float)self->pool->state_size / (float)shape->key_size));
    all.keys = take_keys(self, channels, keys, 1);
    ggml_tensor *x = sk_slice(context, channels, 0, 2 * keys, heads * shape->value_size);
    all.values = sk_pad(context, sk_reshape(context, x, shape->value_size, heads, tokens, 1),
                        self->pool->state_size);

    ggml_tensor *own = sk_view(context, inputs, 2, shape->taps - 1, 1);
    x = ggml_sigmoid(context, sk_slice(context, own, 0, first_rate, heads));
    all.strengths = sk_reshape(context, ggml_mul(context, x, is_real), 1, heads, tokens, 1);
    x = sk_slice(context, own, 0, first_rate + heads, heads);
    x = ggml_add(context, x, sk_gpu_vector(self->gpu, self->op->biases, heads));
    x = sk_gpu_softplus(context, x);
    x = ggml_mul(context, x, sk_gpu_vector(self->gpu, self->op->rates, heads));
    all.log_decays = sk_reshape(context, ggml_mul(context, x, is_real), 1, heads, tokens, 1);
    return all;
}

/* NULL after a failure. */
static ggml_tensor *run_wave(const layer *self, sk_wave *wave, sk_delta_inputs inputs) {
    ggml_context *context = self->context;
    ggml_tensor **parts[] = {&inputs.queries, &inputs.keys, &inputs.values, &inputs.log_decays,
                             &inputs.strengths};
    for (size_t i = 0; i < SK_COUNT(parts); i++) {
        ggml_tensor *x =
            sk_slice(context, *parts[i], 2, wave->first_token, wave->length * wave->legs);
        *parts[i] = sk_reshape(context, x, sk_extent_of(x, 0), sk_extent_of(x, 1), wave->length,
                               wave->legs);
    }
    ggml_tensor *stored = plane(self, SK_SNAPSHOT, SK_STATE_PLANE);
    ggml_tensor *source =
        wave->source == SK_NO_WAVE ? stored : self->schedule->waves[wave->source].states;
    wave->states = ggml_get_rows(context, source, wave->starts);
    ggml_tensor *outputs = sk_gpu_delta_rule(self->gpu, &inputs, &wave->states);
    move_rows(self, wave->states, wave->snapshots, stored);
    return sk_gpu_ok(self->gpu) ? outputs : NULL;
}

static ggml_tensor *gate_rows(const layer *self, ggml_tensor *outputs) {
    ggml_context *context = self->context;
    size_t heads = self->shape->value_heads, size = self->shape->value_size;
    size_t rows = self->gpu->active_count;
    ggml_tensor *x = ggml_get_rows(context, outputs, self->schedule->row_tokens);
    x = sk_reshape(context, x, self->pool->state_size, heads, rows, 1);
    x = sk_gpu_normalize(self->gpu, &self->op->norm, sk_slice(context, x, 0, 0, size));
    return ggml_swiglu_split(context, self->gpu->registers[SK_GATES],
                             sk_reshape(context, x, heads * size, rows, 1, 1));
}

saker_status sk_gpu_recur(sk_backend *backend, const sk_recurrence *op, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    sk_gpu_pieces *pool = (sk_gpu_pieces *)op->pool;
    if (!sk_gpu_schedule(gpu, pool, op->state))
        return sk_gpu_status(gpu, error);
    layer self = {gpu, gpu->context, op, pool, &pool->shape, &pool->schedule};
    sk_delta_inputs inputs = prepare_tokens(&self, exchange_inputs(&self));
    ggml_tensor *outputs = NULL;
    for (size_t i = 0; i < pool->schedule.wave_count; i++) {
        ggml_tensor *more = run_wave(&self, &pool->schedule.waves[i], inputs);
        if (!more)
            return sk_gpu_status(gpu, error);
        outputs = sk_append(gpu->context, outputs, more, 1);
    }
    gpu->registers[SK_INNER] = gate_rows(&self, outputs);
    return sk_gpu_status(gpu, error);
}
