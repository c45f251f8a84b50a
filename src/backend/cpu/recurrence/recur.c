/* Gated DeltaNet over the rows of a step. A task is one value head of one timeline. */
#include <math.h>
#include <string.h>

#include "backend/cpu/recurrence/internal.h"
#include "kernel/scalar.h"

/* Added to the squared length of a query or key, whatever the model's other norms use. */
static const float length_epsilon = 1e-6f;

typedef struct workspace {
    sk_delta_token tokens[SK_MAX_LEG_NODES];
    const sk_node *nodes[SK_MAX_LEG_NODES];
    /* [SK_MAX_LEG_NODES] queries, keys and values; then [slots] states */
    float floats[];
} workspace;

typedef struct recurrence_job {
    const sk_cpu *cpu;
    const sk_recurrence *op;
    float ones[SK_MAX_DELTA_SIZE];
} recurrence_job;

typedef struct head_task {
    const recurrence_job *job;
    const sk_kernels *kernels;
    const sk_recurrence_shape *shape;
    const sk_node *nodes;
    size_t head;
    size_t query_channel, key_channel, value_channel; /* the first of each */
    bool leads;                                       /* it is the first of its key head's */
    workspace *work;
} head_task;

static size_t token_floats(const sk_recurrence_shape *shape) {
    return 2 * shape->key_size + shape->value_size;
}

/* Where a slot, counted from 1, starts in a workspace's floats. */
static size_t slot_offset(const sk_recurrence_shape *shape, int32_t slot) {
    return SK_MAX_LEG_NODES * token_floats(shape) + sk_head_offset(shape, (size_t)slot - 1);
}

/* Of a piece, or for NULL of the state at position 0. */
static float *layer_of(const head_task *task, const sk_piece *piece) {
    const sk_recurrence *op = task->job->op;
    return piece ? sk_piece_layer(op->pool, piece, op->pool_layer) : op->pool->zeros.data;
}

/* The node's row in its piece. */
static float *stored_row(const head_task *task, const sk_node *node) {
    const sk_recurrence_shape *shape = task->shape;
    size_t channels = sk_channel_count(shape);
    if (node->piece && node->piece->kind == SK_LOG)
        return layer_of(task, node->piece) + node->lane * (channels + 2 * shape->value_heads);
    return layer_of(task, node->piece) + sk_head_offset(shape, shape->value_heads) +
           node->lane * channels;
}

/* Where a log's row holds SK_CHANNELS, SK_STRENGTHS or SK_DECAYS. */
static size_t log_offset(const sk_recurrence_shape *shape, sk_register name) {
    if (name == SK_CHANNELS)
        return 0;
    return sk_channel_count(shape) + (name == SK_DECAYS ? shape->value_heads : 0);
}

static const float *input_of(const head_task *task, const sk_node *node, sk_register name) {
    if (node->row == SK_NO_ROW)
        return stored_row(task, node) + log_offset(task->shape, name);
    return sk_cpu_row(&task->job->cpu->registers[name], (size_t)node->row);
}

static float *state_at(const head_task *task, sk_place place) {
    if (place.snapshot || place.at_start)
        return layer_of(task, place.snapshot) + sk_head_offset(task->shape, task->head);
    return place.slot ? task->work->floats + slot_offset(task->shape, place.slot) : NULL;
}

/* The channels of the node and of those before it, the earliest first. */
static void find_inputs(const head_task *task, const sk_node *node, const float **inputs) {
    for (size_t tap = task->shape->taps - 1; tap; tap--, node = &task->nodes[node->parent])
        inputs[tap] = input_of(task, node, SK_CHANNELS);
    inputs[0] = input_of(task, node, SK_CHANNELS);
}

static float *convolve(const head_task *task, const float *const *inputs, size_t first, size_t size,
                       float *out) {
    task->kernels->convolve(out, inputs, task->job->op->convolution, task->shape->taps, first, size,
                            sk_channel_count(task->shape));
    return out;
}

static const float *set_length(const head_task *task, float *x, float length) {
    size_t size = task->shape->key_size;
    float factor = length / sqrtf(task->kernels->sum_squares(x, size) + length_epsilon);
    task->kernels->multiply(x, x, factor, task->job->ones, size);
    return x;
}

/* In f64, whose rounding to f32 hides the differences between math libraries. */
static void set_rates(const head_task *task, const sk_node *node, sk_delta_token *token) {
    const sk_recurrence *op = task->job->op;
    double x = input_of(task, node, SK_DECAYS)[task->head] + op->biases[task->head];
    double exponent = op->rates[task->head] * (x > 40 ? x : log1p(exp(x)));
    token->decay = exponent < SK_EXP_FLOOR ? 0 : (float)exp(exponent);
    token->strength =
        (float)(1 / (1 + exp(-(double)input_of(task, node, SK_STRENGTHS)[task->head])));
}

static float *head_of_row(const head_task *task, sk_register name, const sk_node *node) {
    return sk_cpu_row(&task->job->cpu->registers[name], (size_t)node->row) +
           task->head * task->shape->value_size;
}

static sk_delta_token prepare_token(const head_task *task, const sk_node *node, float *room) {
    const size_t size = task->shape->key_size;
    const float *inputs[SK_MAX_CONVOLUTION_TAPS];
    find_inputs(task, node, inputs);
    sk_delta_token token = {0};
    set_rates(task, node, &token);
    token.key = set_length(task, convolve(task, inputs, task->key_channel, size, room), 1);
    token.value =
        convolve(task, inputs, task->value_channel, task->shape->value_size, room + 2 * size);
    if (node->row == SK_NO_ROW)
        return token;
    token.query = set_length(task, convolve(task, inputs, task->query_channel, size, room + size),
                             1 / sqrtf((float)size));
    token.overlap = task->kernels->sum_products(token.query, token.key, size);
    token.out = head_of_row(task, SK_INNER, node);
    return token;
}

static void finish_output(const head_task *task, const sk_node *node, float *out) {
    const sk_norm *norm = &task->job->op->norm;
    size_t size = task->shape->value_size;
    float mean_square = task->kernels->sum_squares(out, size) / (float)size;
    task->kernels->multiply(out, out, 1 / sqrtf(mean_square + norm->epsilon), norm->gains, size);
    task->kernels->swiglu(out, head_of_row(task, SK_GATES, node), out, size);
}

static void copy_part(float *to, const float *from, size_t first, size_t size) {
    memcpy(to + first, from + first, size * sizeof *to);
}

/* Copies this head's share of a row's channels. */
static void copy_channels(const head_task *task, float *to, const float *from) {
    copy_part(to, from, task->value_channel, task->shape->value_size);
    if (!task->leads)
        return;
    copy_part(to, from, task->query_channel, task->shape->key_size);
    copy_part(to, from, task->key_channel, task->shape->key_size);
}

static void write_log(const head_task *task, const sk_node *node) {
    float *row = stored_row(task, node);
    copy_channels(task, row, input_of(task, node, SK_CHANNELS));
    for (sk_register name = SK_STRENGTHS; name <= SK_DECAYS; name++)
        row[log_offset(task->shape, name) + task->head] = input_of(task, node, name)[task->head];
}

static void write_last_rows(const head_task *task, const sk_node *node) {
    const float *inputs[SK_MAX_CONVOLUTION_TAPS];
    find_inputs(task, node, inputs);
    float *row =
        layer_of(task, node->snapshot) + sk_head_offset(task->shape, task->shape->value_heads);
    for (size_t tap = 1; tap < task->shape->taps; tap++, row += sk_channel_count(task->shape))
        copy_channels(task, row, inputs[tap]);
}

static void run_leg(const head_task *task, const sk_leg *leg) {
    const sk_recurrence_shape *shape = task->shape;
    workspace *work = task->work;
    size_t count = (size_t)leg->count;
    const sk_node *node = &task->nodes[leg->last_node];
    for (size_t i = count; i--; node = &task->nodes[node->parent])
        work->nodes[i] = node;
    for (size_t i = 0; i < count; i++)
        work->tokens[i] =
            prepare_token(task, work->nodes[i], work->floats + i * token_floats(shape));
    task->kernels->delta_rule(&(sk_delta_rule){state_at(task, leg->from), state_at(task, leg->to),
                                               shape->key_size, shape->value_size, work->tokens,
                                               count});
    for (size_t i = 0; i < count; i++) {
        node = work->nodes[i];
        if (node->row != SK_NO_ROW)
            finish_output(task, node, work->tokens[i].out);
        if (node->row != SK_NO_ROW && node->piece)
            write_log(task, node);
        if (node->snapshot)
            write_last_rows(task, node);
    }
}

static void run_head(void *context, size_t index, int thread) {
    const recurrence_job *job = context;
    const sk_recurrence_shape *shape = &job->op->pool->shape;
    const sk_route *route = &job->op->pool->route;
    size_t timeline = index / shape->value_heads, head = index % shape->value_heads;
    size_t group = shape->value_heads / shape->key_heads, keys = shape->key_heads * shape->key_size;
    bool tiled = job->op->tiled_heads;
    size_t key_head = tiled ? head % shape->key_heads : head / group;
    head_task task = {.job = job,
                      .kernels = job->cpu->options.kernels,
                      .shape = shape,
                      .nodes = route->nodes,
                      .head = head,
                      .query_channel = key_head * shape->key_size,
                      .key_channel = keys + key_head * shape->key_size,
                      .value_channel = 2 * keys + head * shape->value_size,
                      .leads = head == (tiled ? key_head : key_head * group),
                      .work = sk_cpu_scratch(job->cpu, thread)};
    for (size_t leg = route->leg_starts[timeline]; leg < route->leg_starts[timeline + 1]; leg++)
        run_leg(&task, &route->legs[leg]);
}

saker_status sk_cpu_recur(sk_backend *backend, const sk_recurrence *op, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    const sk_recurrence_shape *shape = &op->pool->shape;
    const sk_route *route = &op->pool->route;
    sk_route_request request = {cpu->batch, op->state, shape->taps, SK_MAX_LEG_NODES};
    SK_TRY(sk_plan_route(&op->pool->route, &request, error));
    SK_TRY(sk_cpu_resize(&cpu->registers[SK_INNER], cpu->batch->count,
                         shape->value_heads * shape->value_size, error));
    size_t floats = slot_offset(shape, route->slot_count + 1);
    SK_TRY(sk_cpu_reserve_scratch(cpu, sizeof(workspace) + floats * sizeof(float), error));

    recurrence_job job = {cpu, .op = op};
    for (size_t i = 0; i < shape->key_size; i++)
        job.ones[i] = 1;
    sk_pool_run(cpu->options.pool, route->timeline_count * shape->value_heads, run_head, &job);
    return SAKER_OK;
}
