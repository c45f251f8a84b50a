/* Norms and linear layers. */
#include "backend/ggml/shapes.h"
#include "backend/ggml/weights/weights.h"

ggml_tensor *sk_gpu_normalize(sk_gpu *gpu, const sk_norm *norm, ggml_tensor *x) {
    if (!norm->gains)
        return x;
    ggml_tensor *gains = sk_gpu_vector(gpu, norm->gains, sk_extent_of(x, 0));
    return ggml_mul(gpu->context, ggml_rms_norm(gpu->context, x, norm->epsilon), gains);
}

static ggml_tensor *finish_part(sk_gpu *gpu, const sk_projection *op, const sk_linear *part,
                                ggml_tensor *y) {
    ggml_context *context = gpu->context;
    if (part->bias) {
        sk_constant bias = {
            {part->matrix, SK_BIAS_OF}, {part->matrix->rows, 1, 1}, .source = part->bias};
        y = ggml_add(context, y, sk_gpu_constant(gpu, sk_gpu_shelf(gpu, op->guest), &bias));
    }
    if (op->cap != 0)
        y = ggml_scale(context, ggml_tanh(context, ggml_scale(context, y, 1 / op->cap)), op->cap);
    return y;
}

/* The inputs are all made first, since devices fuse products that stand side by side. */
void sk_gpu_multiply(sk_gpu *gpu, const sk_projection *op, ggml_tensor *x, size_t first,
                     ggml_tensor **results) {
    sk_gpu_matrix matrices[SK_MAX_PARTS];
    ggml_tensor *inputs[SK_MAX_PARTS];
    size_t count = SK_MAX(op->part_count, 1);
    for (size_t part = 0; part < count; part++) {
        matrices[part] = sk_gpu_find_matrix(gpu, op->guest, op->parts[part].matrix);
        size_t like = 0;
        while (like < part && !sk_gpu_transform_alike(&matrices[like], &matrices[part]))
            like++;
        inputs[part] = like < part ? inputs[like] : sk_gpu_transform(gpu, &matrices[part], x, NULL);
    }
    for (size_t part = 0; part < count; part++) {
        ggml_tensor *y = sk_product(gpu->context, matrices[part].weights, inputs[part]);
        y = sk_gpu_adapt(gpu, op->parts[part].matrix, x, first, y);
        results[part] = finish_part(gpu, op, &op->parts[part], y);
    }
}

saker_status sk_gpu_project(sk_backend *backend, const sk_projection *op, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    if (!sk_gpu_has_rows(gpu))
        return sk_gpu_status(gpu, error);
    ggml_context *context = gpu->context;
    ggml_tensor *results[SK_MAX_PARTS] = {0}, **out = &gpu->registers[op->outputs[0]];
    sk_gpu_multiply(gpu, op, sk_gpu_normalize(gpu, &op->norm, gpu->registers[op->input]), 0,
                    results);
    switch (op->combination) {
    case SK_SEPARATE:
        for (size_t part = 0; part < op->part_count; part++)
            gpu->registers[op->outputs[part]] = results[part];
        break;
    case SK_ADDED:
        *out = ggml_add(context, sk_gpu_normalize(gpu, &op->added_norm, results[0]), *out);
        break;
    case SK_SWIGLU: *out = ggml_swiglu_split(context, results[0], results[1]); break;
    case SK_GEGLU: *out = ggml_geglu_split(context, results[0], results[1]); break;
    case SK_RELU: *out = ggml_relu(context, results[0]); break;
    case SK_SQUARED_RELU: *out = ggml_sqr(context, ggml_relu(context, results[0]));
    }
    return sk_gpu_status(gpu, error);
}
