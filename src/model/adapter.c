#include "model/adapter.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/hash.h"
#include "kernel/kernel.h"

/* The modules of a layer that are run by the back end's `project`, where addends are applied. */
static const char adaptable[] =
    " self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.o_proj"
    " self_attn.q_a_proj self_attn.q_b_proj self_attn.kv_a_proj_with_mqa"
    " linear_attn.in_proj_qkv linear_attn.in_proj_z linear_attn.in_proj_a linear_attn.in_proj_b"
    " linear_attn.out_proj mlp.gate_proj mlp.up_proj mlp.down_proj mlp.gate mlp.shared_expert_gate"
    " mlp.shared_expert.gate_proj mlp.shared_expert.up_proj mlp.shared_expert.down_proj"
    " mlp.shared_experts.gate_proj mlp.shared_experts.up_proj mlp.shared_experts.down_proj ";

typedef struct binding {
    const sk_network *network;
    const sk_checkpoint *checkpoint;
    sk_arena *arena;
    saker_error *error;
} binding;

/* Finding a module's matrix */

/* A text model has other prefixes beside a vision model, and adapters are made for either. */
static const char *without_prefixes(const char *name) {
    static const char *const prefixes[] = {"model.", "language_model.", "model."};
    for (size_t i = 0; i < SK_COUNT(prefixes); i++)
        if (sk_starts_with(name, prefixes[i]))
            name += strlen(prefixes[i]);
    return name;
}

/* What follows "layers.N.", or "". */
static const char *within_layer(const char *module) {
    const char *dot =
        sk_starts_with(module, "layers.") ? strchr(module + strlen("layers."), '.') : NULL;
    return dot ? dot + 1 : "";
}

static const sk_matrix *find_matrix(const sk_network *network, const char *module) {
    size_t length = strlen(module);
    for (const sk_weight *weight = network->weights; weight; weight = weight->next) {
        const char *name = without_prefixes(weight->tensor->name);
        if (strncmp(name, module, length) == 0 && strcmp(name + length, ".weight") == 0)
            return &weight->matrix;
    }
    return NULL;
}

static saker_status choose_matrix(const binding *self, const sk_lora_pair *pair,
                                  const sk_matrix **chosen) {
    const char *module = without_prefixes(pair->module), *path = pair->down->path;
    bool is_head = strcmp(module, "lm_head") == 0;
    if (!is_head && !sk_has_word(adaptable, within_layer(module)))
        return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED,
                       "%s: an adapter of %.200s is not supported", path, pair->module);
    const sk_matrix *matrix = *chosen =
        is_head ? self->network->head.parts[0].matrix : find_matrix(self->network, module);
    if (!matrix)
        return sk_fail(self->error, SAKER_ERROR_FORMAT,
                       "%s is for another model: this one has no %.200s", path, pair->module);
    if (pair->inputs != matrix->columns || pair->outputs != matrix->rows)
        return sk_fail(self->error, SAKER_ERROR_FORMAT,
                       "%s is for another model: its %.200s has %zu inputs and %zu outputs, and "
                       "this one's %zu and %zu",
                       path, pair->module, pair->inputs, pair->outputs, matrix->columns,
                       matrix->rows);
    return SAKER_OK;
}

/* The orders of GGUF files */

/* From `first` on, each [major][minor][size] is stored as [minor][major][size]. {0}: no change. */
typedef struct shuffle {
    size_t first, major, minor, size;
} shuffle;

static size_t shuffled(shuffle order, size_t index) {
    if (!order.size || index < order.first)
        return index;
    size_t piece = (index - order.first) / order.size % (order.major * order.minor);
    size_t moved = piece % order.minor * order.major + piece / order.minor;
    return index - piece * order.size + moved * order.size;
}

static size_t config_count(const binding *self, const char *key) {
    return (size_t)json_object_get_int(sk_json_get(sk_checkpoint_config(self->checkpoint), key));
}

/* A recurrence's value heads are tiled, not grouped by key head. They end each list of channels. */
static shuffle value_head_order(const binding *self, const sk_matrix *matrix, size_t channels,
                                bool one_a_head) {
    char module[64];
    snprintf(module, sizeof module, "model.layers.%d.linear_attn",
             ((const sk_weight *)matrix)->layer);
    size_t keys = config_count(self, "linear_num_key_heads");
    size_t values = config_count(self, "linear_num_value_heads");
    size_t size = one_a_head ? 1 : config_count(self, "linear_value_head_dim");
    if (!keys || !sk_checkpoint_part(self->checkpoint, module, "rates"))
        return (shuffle){0};
    return (shuffle){channels - values * size, keys, values / keys, size};
}

static shuffle row_order(const binding *self, const sk_matrix *matrix) {
    sk_role role = ((const sk_weight *)matrix)->role;
    if (role == SK_ROLE_CHANNELS || role == SK_ROLE_OUTPUT_GATE || role == SK_ROLE_RATE)
        return value_head_order(self, matrix, matrix->rows, role == SK_ROLE_RATE);
    const json_object *rope =
        sk_json_get(sk_checkpoint_config(self->checkpoint), "rope_parameters");
    if ((role == SK_ROLE_QUERY || role == SK_ROLE_KEY) &&
        json_object_get_boolean(sk_json_get(rope, "adjacent_pairs")))
        return (shuffle){0, 2, (size_t)self->network->shape.head_size / 2, 1};
    return (shuffle){0};
}

static shuffle column_order(const binding *self, const sk_matrix *matrix) {
    if (((const sk_weight *)matrix)->role != SK_ROLE_ATTENTION_OUTPUT)
        return (shuffle){0};
    return value_head_order(self, matrix, matrix->columns, false);
}

/* Copying the values */

/* One of a pair's matrices: for each of a linear layer's channels, `rank` values. */
typedef struct factor {
    const sk_tensor *tensor;
    bool rank_first; /* it is stored as [rank][channels] */
    shuffle order;
    double scale;
    float *out; /* [channels / strip][ranks][strip] */
    size_t strip, ranks;
} factor;

static saker_status copy_factor(const binding *self, factor from) {
    const sk_tensor *tensor = from.tensor;
    size_t columns = tensor->shape[1];
    float *values = malloc(columns * sizeof *values);
    if (!values)
        return sk_fail_memory(self->error);
    bool finite = true;
    for (size_t row = 0; row < tensor->shape[0]; row++) {
        sk_read_floats(values, tensor->data, tensor->type, row * columns, columns);
        for (size_t column = 0; column < columns; column++) {
            size_t channel = shuffled(from.order, from.rank_first ? column : row);
            size_t rank = from.rank_first ? row : column;
            float value = (float)(values[column] * from.scale);
            size_t lane = channel % from.strip;
            from.out[(channel - lane) * from.ranks + rank * from.strip + lane] = value;
            finite &= isfinite(value) != 0;
        }
    }
    free(values);
    if (!finite)
        return sk_fail(self->error, SAKER_ERROR_FORMAT, "%s: %.200s has values that are not finite",
                       tensor->path, tensor->name);
    return SAKER_OK;
}

static size_t up_size(const sk_matrix *matrix, size_t rank) {
    return SK_ROUND_UP(matrix->rows, SK_STRIP_ROWS) * rank;
}

static saker_status bind_pair(const binding *self, const sk_lora_pair *pair, sk_low_rank *addend) {
    const sk_matrix *matrix;
    SK_TRY(choose_matrix(self, pair, &matrix));
    size_t down_stride = SK_ROUND_UP(pair->rank, SK_LANES);
    float *down = sk_arena_alloc(self->arena, matrix->columns * down_stride, sizeof *down);
    float *up = sk_arena_alloc(self->arena, up_size(matrix, pair->rank), sizeof *up);
    if (!down || !up)
        return sk_fail_memory(self->error);
    *addend = (sk_low_rank){matrix, pair->rank, down, up, down_stride};
    SK_TRY(copy_factor(self, (factor){pair->down, !pair->transposed, column_order(self, matrix), 1,
                                      down, 1, down_stride}));
    return copy_factor(self, (factor){pair->up, pair->transposed, row_order(self, matrix),
                                      pair->scale, up, SK_STRIP_ROWS, pair->rank});
}

static uint64_t hash_addend(uint64_t hash, const sk_low_rank *addend) {
    const char *name = ((const sk_weight *)addend->matrix)->tensor->name;
    hash = sk_hash(hash, name, strlen(name));
    hash = sk_checksum(hash, addend->down,
                       addend->matrix->columns * addend->down_stride * sizeof(float));
    return sk_checksum(hash, addend->up, up_size(addend->matrix, addend->rank) * sizeof(float));
}

saker_status sk_adapter_bind(const sk_network *network, const sk_checkpoint *checkpoint,
                             const sk_lora *lora, sk_arena *arena, sk_adapter *adapter,
                             saker_error *error) {
    binding self = {network, checkpoint, arena, error};
    sk_low_rank *addends = sk_arena_alloc(arena, lora->count, sizeof *addends);
    if (!addends)
        return sk_fail_memory(error);
    *adapter = (sk_adapter){.addends = addends, .count = lora->count};
    for (size_t i = 0; i < lora->count; i++) {
        SK_TRY(bind_pair(&self, &lora->pairs[i], &addends[i]));
        adapter->rank = SK_MAX(adapter->rank, addends[i].rank);
        adapter->identity = hash_addend(adapter->identity, &addends[i]) | 1;
    }
    qsort(addends, lora->count, sizeof *addends, sk_low_rank_compare);
    for (size_t i = 1; i < lora->count; i++)
        if (addends[i].matrix == addends[i - 1].matrix)
            return sk_fail(error, SAKER_ERROR_FORMAT, "%s adapts %s twice",
                           lora->pairs[0].down->path,
                           ((const sk_weight *)addends[i].matrix)->tensor->name);
    return SAKER_OK;
}
