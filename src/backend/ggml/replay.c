#include "backend/ggml/replay.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

ggml_tensor *sk_kept_tensor(const sk_kept_graph *kept, const ggml_context *recording,
                            ggml_tensor *tensor) {
    uintptr_t offset = (uintptr_t)tensor - (uintptr_t)ggml_get_mem_buffer(recording);
    return offset < kept->size ? (ggml_tensor *)(kept->tensors + offset) : tensor;
}

static bool is_like(const sk_kept_graph *kept, const ggml_context *recording, ggml_tensor *tensor) {
    const ggml_tensor *copy = sk_kept_tensor(kept, recording, tensor);
    for (size_t i = 0; i < GGML_MAX_SRC; i++)
        if (copy->src[i] !=
            (tensor->src[i] ? sk_kept_tensor(kept, recording, tensor->src[i]) : NULL))
            return false;
    return copy->type == tensor->type && copy->op == tensor->op &&
           !((copy->flags ^ tensor->flags) & (GGML_TENSOR_FLAG_INPUT | GGML_TENSOR_FLAG_OUTPUT)) &&
           copy->view_src == sk_kept_tensor(kept, recording, tensor->view_src) &&
           copy->view_offs == tensor->view_offs &&
           memcmp(copy->ne, tensor->ne, sizeof copy->ne) == 0 &&
           memcmp(copy->nb, tensor->nb, sizeof copy->nb) == 0 &&
           memcmp(copy->op_params, tensor->op_params, sizeof copy->op_params) == 0;
}

static bool matches(const sk_kept_graph *kept, const ggml_context *recording) {
    if (kept->size != ggml_used_mem(recording))
        return false;
    for (ggml_tensor *tensor = ggml_get_first_tensor(recording); tensor;
         tensor = ggml_get_next_tensor(recording, tensor))
        if (!is_like(kept, recording, tensor))
            return false;
    return true;
}

static void drop_graph(sk_kept_graph *kept) {
    free(kept->tensors);
    *kept = (sk_kept_graph){.allocator = kept->allocator};
}

static void free_graph(sk_kept_graph *kept) {
    ggml_gallocr_free(kept->allocator);
    kept->allocator = NULL;
    drop_graph(kept);
}

void sk_forget_graphs(sk_replayer *replayer) {
    for (size_t i = 0; i < SK_KEPT_GRAPHS; i++)
        free_graph(&replayer->graphs[i]);
}

static saker_status copy_recording(sk_kept_graph *kept, const ggml_context *recording,
                                   saker_error *error) {
    size_t size = ggml_used_mem(recording);
    size_t most_leaves = 2 * size / ggml_tensor_overhead(); /* weights count among them */
    size_t list_bytes = ggml_graph_overhead_custom(most_leaves, false);
    kept->tensors = malloc(size + list_bytes);
    if (!kept->tensors)
        return sk_fail_memory(error);
    memcpy(kept->tensors, ggml_get_mem_buffer(recording), size);
    kept->size = size;
    ggml_context *list =
        ggml_init((struct ggml_init_params){list_bytes, kept->tensors + size, true});
    kept->graph = ggml_new_graph_custom(list, most_leaves, false);
    ggml_free(list); /* which leaves memory that it was lent */
    for (ggml_tensor *tensor = ggml_get_first_tensor(recording); tensor;
         tensor = ggml_get_next_tensor(recording, tensor)) {
        ggml_tensor *copy = sk_kept_tensor(kept, recording, tensor);
        copy->view_src = sk_kept_tensor(kept, recording, tensor->view_src);
        for (size_t i = 0; i < GGML_MAX_SRC; i++)
            copy->src[i] = sk_kept_tensor(kept, recording, tensor->src[i]);
        ggml_build_forward_expand(kept->graph, copy);
    }
    return SAKER_OK;
}

static saker_status check_support(const sk_device *device, struct ggml_cgraph *graph,
                                  saker_error *error) {
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++) {
        const ggml_tensor *node = ggml_graph_node(graph, i), *input = node->src[0];
        bool only_renames = node->op == GGML_OP_VIEW || node->op == GGML_OP_RESHAPE ||
                            node->op == GGML_OP_PERMUTE || node->op == GGML_OP_TRANSPOSE;
        if (!only_renames && !sk_device_supports(device, node))
            return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                           "%s cannot run ggml's %s on %s [%" PRId64 ", %" PRId64 ", %" PRId64 "]",
                           ggml_backend_dev_description(device->handle), ggml_op_desc(node),
                           ggml_type_name(input->type), input->ne[0], input->ne[1], input->ne[2]);
    }
    return SAKER_OK;
}

/* Without `reserve`, ggml would reuse the plan of any earlier graph with as many nodes. */
static bool allocate(sk_kept_graph *kept, const sk_device *device) {
    if (!kept->allocator)
        kept->allocator = ggml_gallocr_new(device->memory);
    return ggml_gallocr_reserve(kept->allocator, kept->graph) &&
           ggml_gallocr_alloc_graph(kept->allocator, kept->graph);
}

static saker_status build(sk_replayer *replayer, sk_kept_graph *kept, const sk_device *device,
                          const ggml_context *recording, saker_error *error) {
    SK_TRY(copy_recording(kept, recording, error));
    SK_TRY(check_support(device, kept->graph, error));
    if (allocate(kept, device))
        return SAKER_OK;
    for (size_t i = 0; i < SK_KEPT_GRAPHS; i++)
        if (&replayer->graphs[i] != kept)
            free_graph(&replayer->graphs[i]);
    if (allocate(kept, device))
        return SAKER_OK;
    return sk_fail(error, SAKER_ERROR_MEMORY, "out of GPU memory for a step");
}

static sk_kept_graph *choose_place(sk_replayer *replayer, bool is_large) {
    sk_kept_graph *stalest = &replayer->graphs[is_large ? 0 : 1];
    for (size_t i = 1; !is_large && i < SK_KEPT_GRAPHS; i++)
        if (replayer->graphs[i].last_use < stalest->last_use)
            stalest = &replayer->graphs[i];
    return stalest;
}

saker_status sk_keep_graph(sk_replayer *replayer, const sk_device *device, ggml_context *recording,
                           bool is_large, const sk_kept_graph **found, bool *replayed,
                           saker_error *error) {
    sk_kept_graph *kept = NULL;
    for (size_t i = 0; !kept && i < SK_KEPT_GRAPHS; i++)
        if (matches(&replayer->graphs[i], recording))
            kept = &replayer->graphs[i];
    *replayed = kept != NULL;
    if (!kept) {
        kept = choose_place(replayer, is_large);
        drop_graph(kept);
        saker_status status = build(replayer, kept, device, recording, error);
        if (status != SAKER_OK) {
            free_graph(kept);
            return status;
        }
    }
    kept->last_use = ++replayer->uses;
    *found = kept;
    return SAKER_OK;
}
