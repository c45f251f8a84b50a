#include "model/binder.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/number.h"

enum { MOST_IMAGINED_BYTES = 256 << 20 };

typedef struct tensor_name {
    char text[256];
} tensor_name;

#define NAMES(model, head)                                                                         \
    { model "layers.", model "embed_tokens", model "norm", head }

/* A text model alone, and the two ways in which it is saved beside a vision model. */
static const sk_tensor_names known_names[] = {
    NAMES("model.", "lm_head"),
    NAMES("model.language_model.", "lm_head"),
    NAMES("language_model.model.", "language_model.lm_head"),
};

sk_binder sk_binder_start(sk_network *network, const sk_checkpoint *checkpoint, sk_backend *backend,
                          saker_error *error) {
    const json_object *top = sk_checkpoint_config(checkpoint);
    const json_object *text_config = sk_json_get(top, "text_config");
    size_t found = SK_COUNT(known_names) - 1;
    while (found && !sk_checkpoint_part(checkpoint, known_names[found].final_norm, "weight"))
        found--;
    network->backend = backend;
    network->embedding_scale = 1;
    return (sk_binder){.network = network,
                       .checkpoint = checkpoint,
                       .config = text_config ? text_config : top,
                       .layer = -1,
                       .names = known_names[found],
                       .norm_epsilon = 1e-6,
                       .weights_end = &network->weights,
                       .blocks_end = &network->blocks,
                       .error = error};
}

void *sk_bind_memory(sk_binder *binder, size_t count, size_t element_size) {
    if (!sk_bind_ok(binder))
        return NULL;
    void *memory = sk_arena_alloc(&binder->network->arena, count, element_size);
    if (!memory)
        sk_bind_record(binder, sk_fail_memory(binder->error));
    return memory;
}

static tensor_name full_name(const sk_binder *binder, const char *module, const char *suffix) {
    tensor_name name;
    if (binder->layer < 0)
        snprintf(name.text, sizeof name.text, "%s%s", module, suffix);
    else
        snprintf(name.text, sizeof name.text, "%s%d.%s%s", binder->names.layers, binder->layer,
                 module, suffix);
    return name;
}

const sk_tensor *sk_bind_peek(sk_binder *binder, const char *module) {
    return sk_checkpoint_tensor(binder->checkpoint, full_name(binder, module, ".weight").text);
}

static bool is_bare(const sk_binder *binder) {
    return sk_checkpoint_is_bare(binder->checkpoint);
}

/* No file bounds how many a config asks for. */
static const sk_tensor *imagine_tensor(sk_binder *binder) {
    static const sk_tensor blank = {.name = "", .path = "", .type_name = ""};
    if (binder->network->arena.total > MOST_IMAGINED_BYTES)
        sk_config_fail(binder, SAKER_ERROR_LIMIT, "it describes more tensors than any model has");
    return &blank;
}

static sk_matrix imagine_floats(const sk_binder *binder, size_t rows, size_t columns) {
    bool named_there = sk_json_get(binder->config, "dtype");
    const json_object *top = sk_checkpoint_config(binder->checkpoint);
    return (sk_matrix){rows, columns,
                       .type = sk_config_float_type(named_there ? binder->config : top)};
}

static const sk_matrix *imagine_matrix(const sk_binder *binder, const char *module,
                                       sk_weight *weight, size_t rows, size_t columns) {
    weight->matrix = imagine_floats(binder, rows, columns);
    if (weight->role != SK_ROLE_ROUTER && weight->role != SK_ROLE_TABLE)
        sk_foreign_imagine(binder->checkpoint, module, columns, &weight->foreign);
    if (weight->foreign.read || weight->foreign.read_row)
        weight->foreign.tensor = weight->tensor;
    return &weight->matrix;
}

static sk_weight *add_weight(sk_binder *binder, tensor_name name, sk_role role) {
    sk_weight *weight = sk_bind_memory(binder, 1, sizeof *weight);
    if (!weight)
        return NULL;
    weight->tensor = is_bare(binder) ? imagine_tensor(binder)
                                     : sk_checkpoint_tensor(binder->checkpoint, name.text);
    if (!sk_bind_ok(binder))
        return NULL;
    if (!weight->tensor) {
        sk_bind_record(binder,
                       sk_fail(binder->error, SAKER_ERROR_FORMAT, "%s: the tensor %s is missing",
                               sk_checkpoint_path(binder->checkpoint), name.text));
        return NULL;
    }
    weight->role = role;
    weight->layer = binder->layer;
    *binder->weights_end = weight;
    binder->weights_end = &weight->next;
    return weight;
}

static void print_shape(sk_buffer *text, int rank, const size_t *shape) {
    sk_buffer_append_text(text, "[");
    for (int i = 0; i < rank; i++)
        sk_buffer_printf(text, "%s%zu", i ? ", " : "", shape[i]);
    sk_buffer_append_text(text, "]");
}

/* `actual` is the tensor's shape in weights, which for MLX is not its shape in words. */
static saker_status check_tensor(const sk_tensor *tensor, bool usable_type, const size_t *actual,
                                 int rank, const size_t *expected, saker_error *error) {
    if (!usable_type)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "%s: %s has the unsupported type %s",
                       tensor->path, tensor->name, tensor->type_name);
    if (tensor->rank == rank && memcmp(actual, expected, (size_t)rank * sizeof *actual) == 0)
        return SAKER_OK;
    sk_buffer text = {0};
    print_shape(&text, tensor->rank, actual);
    sk_buffer_append_text(&text, ", but config.json implies ");
    print_shape(&text, rank, expected);
    saker_status status = text.failed
                              ? sk_fail_memory(error)
                              : sk_fail(error, SAKER_ERROR_FORMAT, "%s: %s has the shape %s",
                                        tensor->path, tensor->name, text.data);
    sk_buffer_free(&text);
    return status;
}

const sk_matrix *sk_bind_matrix(sk_binder *binder, const char *module, sk_role role, int32_t rows,
                                int32_t columns) {
    sk_weight *weight = add_weight(binder, full_name(binder, module, ".weight"), role);
    if (!weight)
        return NULL;
    if (is_bare(binder))
        return imagine_matrix(binder, full_name(binder, module, "").text, weight, (size_t)rows,
                              (size_t)columns);
    sk_bind_record(binder, sk_foreign_find(binder->checkpoint, full_name(binder, module, "").text,
                                           &weight->foreign, binder->error));
    if (!sk_bind_ok(binder))
        return NULL;
    const sk_tensor *tensor = weight->tensor;
    size_t expected[] = {(size_t)rows, (size_t)columns}, actual[SK_MAX_RANK];
    memcpy(actual, tensor->shape, sizeof actual);
    if (weight->foreign.tensor)
        actual[1] = weight->foreign.columns;
    bool quantized = weight->foreign.tensor || tensor->type == SK_TYPE_PACKED;
    bool usable = sk_type_is_float(tensor->type) || (quantized && role != SK_ROLE_TABLE);
    sk_bind_record(binder, check_tensor(tensor, usable, actual, 2, expected, binder->error));
    weight->matrix =
        (sk_matrix){expected[0], expected[1], tensor->type, tensor->encoding, tensor->data};
    return &weight->matrix;
}

static float *bind_floats(sk_binder *binder, tensor_name name, int rank, const size_t *shape) {
    sk_weight *weight = add_weight(binder, name, SK_ROLE_VECTOR);
    if (!weight)
        return NULL;
    if (is_bare(binder)) {
        weight->matrix = imagine_floats(binder, 1, 1);
        for (int axis = 0; axis < rank; axis++)
            weight->matrix.columns *= shape[axis];
        return sk_bind_memory(binder, SK_ROUND_UP(weight->matrix.columns, SK_MAX_GROUP),
                              sizeof(float));
    }
    const sk_tensor *tensor = weight->tensor;
    sk_bind_record(binder, check_tensor(tensor, sk_type_is_float(tensor->type), tensor->shape, rank,
                                        shape, binder->error));
    size_t size = tensor->size / sk_type_size(tensor->type);
    float *values = sk_bind_memory(binder, SK_ROUND_UP(size, SK_MAX_GROUP), sizeof *values);
    if (values)
        sk_read_floats(values, tensor->data, tensor->type, 0, size);
    weight->matrix = (sk_matrix){1, size, tensor->type, .data = tensor->data};
    return values;
}

sk_linear sk_bind_linear(sk_binder *binder, const char *module, sk_role role, int32_t rows,
                         int32_t columns, bool has_bias) {
    sk_linear linear = {.matrix = sk_bind_matrix(binder, module, role, rows, columns)};
    if (has_bias)
        linear.bias = bind_floats(binder, full_name(binder, module, ".bias"), 1, &(size_t){rows});
    return linear;
}

float *sk_bind_vector(sk_binder *binder, const char *module, int32_t size) {
    return bind_floats(binder, full_name(binder, module, ".weight"), 1, &(size_t){size});
}

float *sk_bind_floats(sk_binder *binder, const char *name, int rank, const size_t *shape) {
    return bind_floats(binder, full_name(binder, name, ""), rank, shape);
}

const uint32_t *sk_bind_ids(sk_binder *binder, const char *name, int32_t count) {
    sk_weight *weight = add_weight(binder, full_name(binder, name, ""), SK_ROLE_VECTOR);
    if (!weight)
        return NULL;
    const sk_tensor *tensor = weight->tensor;
    size_t size = (size_t)count;
    weight->matrix = (sk_matrix){1, size, SK_TYPE_I64, .data = tensor->data};
    if (is_bare(binder))
        return sk_bind_memory(binder, size, sizeof(uint32_t));
    sk_bind_record(binder, check_tensor(tensor, tensor->type == SK_TYPE_I64, tensor->shape, 1,
                                        &size, binder->error));
    uint32_t *ids = sk_bind_memory(binder, size, sizeof *ids);
    for (size_t i = 0; ids && i < size && sk_bind_ok(binder); i++) {
        uint64_t id;
        memcpy(&id, (const char *)tensor->data + i * sizeof id, sizeof id);
        ids[i] = (uint32_t)id;
        if (id > INT32_MAX)
            sk_bind_record(binder, sk_fail(binder->error, SAKER_ERROR_FORMAT,
                                           "%s: the values of %s must be from 0 to %d",
                                           tensor->path, tensor->name, INT32_MAX));
    }
    return ids;
}

sk_norm sk_bind_plain_norm(sk_binder *binder, int32_t size, float epsilon) {
    float *gains = sk_bind_memory(binder, SK_ROUND_UP((size_t)size, SK_MAX_GROUP), sizeof *gains);
    for (int32_t i = 0; gains && i < size; i++)
        gains[i] = 1;
    return (sk_norm){gains, epsilon};
}

sk_norm sk_bind_norm(sk_binder *binder, const char *module, int32_t size, float epsilon) {
    return (sk_norm){sk_bind_vector(binder, module, size), epsilon};
}

void *sk_bind_block(sk_binder *binder, size_t size,
                    saker_status (*run)(const sk_block *block, const sk_pass *pass)) {
    sk_block *block = sk_bind_memory(binder, 1, size);
    if (block) {
        *block = (sk_block){.run = run, .layer = binder->layer};
        *binder->blocks_end = block;
        binder->blocks_end = &block->next;
    }
    return block;
}

size_t sk_bind_store(sk_binder *binder, saker_status status, sk_store *store) {
    sk_network *network = binder->network;
    sk_bind_record(binder, status);
    if (status != SAKER_OK)
        return 0;
    network->stores[network->store_count] = store;
    return network->store_count++;
}

/* A table that old checkpoints store needlessly, or a part of an MLX matrix. */
static bool needs_no_binding(const char *name) {
    return sk_ends_with(name, ".rotary_emb.inv_freq") || sk_ends_with(name, ".scales") ||
           sk_ends_with(name, ".biases");
}

static bool is_in_optional_layer(const sk_binder *binder, const char *name) {
    long layer = strtol(name + strlen(binder->names.layers), NULL, 10);
    int32_t layers = binder->network->shape.layers;
    return layer >= layers && layer - layers < binder->optional_layers;
}

void sk_refuse_unbound(sk_binder *binder) {
    if (is_bare(binder))
        return;
    const sk_tensor *tensors = sk_checkpoint_tensor_at(binder->checkpoint, 0);
    size_t count = 0;
    while (sk_checkpoint_tensor_at(binder->checkpoint, count))
        count++;
    bool *is_bound = sk_bind_memory(binder, count, sizeof *is_bound);
    if (!is_bound)
        return;
    for (const sk_weight *weight = binder->network->weights; weight; weight = weight->next) {
        is_bound[weight->tensor - tensors] = true;
        if (weight->foreign.block_scales)
            is_bound[weight->foreign.block_scales - tensors] = true;
    }
    for (size_t i = 0; i < count && sk_bind_ok(binder); i++)
        if (!is_bound[i] && sk_starts_with(tensors[i].name, binder->names.layers) &&
            !needs_no_binding(tensors[i].name) && !is_in_optional_layer(binder, tensors[i].name))
            sk_bind_record(binder,
                           sk_fail(binder->error, SAKER_ERROR_FORMAT,
                                   "%s: %.200s has no place in the %s of %d layers that the config "
                                   "describes",
                                   tensors[i].path, tensors[i].name, binder->network->family,
                                   binder->network->shape.layers));
}
