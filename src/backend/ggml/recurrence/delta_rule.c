/* The gated delta rule: in ggml's kernel where it and the device have one, and else a token at a
 * time. The build counts that kernel's arguments, which tell the releases apart. */
#include <math.h>

#include "backend/ggml/recurrence/internal.h"
#include "backend/ggml/shapes.h"

#ifndef SK_GGML_DELTA_RULE_ARGUMENTS
#error "the build must define SK_GGML_DELTA_RULE_ARGUMENTS"
#elif SK_GGML_DELTA_RULE_ARGUMENTS

/* Gives the outputs, followed by the states. */
static ggml_tensor *fuse(ggml_context *context, const sk_delta_inputs *in, ggml_tensor *states) {
    const int64_t *shape = in->values->ne;
#if SK_GGML_DELTA_RULE_ARGUMENTS == 7
    states = ggml_reshape_3d(context, states, states->ne[0], 1, shape[3]);
    return ggml_gated_delta_net(context, in->queries, in->keys, in->values, in->log_decays,
                                in->strengths, states);
#else
    states = ggml_reshape_4d(context, states, shape[0], shape[0], shape[1], shape[3]);
    return ggml_gated_delta_net(context, in->queries, in->keys, in->values, in->log_decays,
                                in->strengths, states, 1);
#endif
}

ggml_tensor *sk_gpu_softplus(ggml_context *context, ggml_tensor *x) {
    return ggml_softplus(context, x);
}

#else

static ggml_tensor *fuse(ggml_context *context, const sk_delta_inputs *in, ggml_tensor *states) {
    (void)context;
    (void)in;
    (void)states;
    return NULL;
}

/* max(x, 0) - log(sigmoid(|x|)), which cannot overflow. */
ggml_tensor *sk_gpu_softplus(ggml_context *context, ggml_tensor *x) {
    ggml_tensor *positive = ggml_relu(context, x);
    ggml_tensor *size = ggml_sub(context, ggml_scale(context, positive, 2), x);
    return ggml_sub(context, positive, ggml_log(context, ggml_sigmoid(context, size)));
}

#endif

/* One token of each leg: [size or 1, 1, heads, legs]. */
static ggml_tensor *token_of(ggml_context *context, ggml_tensor *x, size_t token) {
    return ggml_cont_4d(context, sk_view(context, x, 2, token, 1), x->ne[0], 1, x->ne[1], x->ne[3]);
}

/* Each state's product with a vector, as [1, size, heads, legs]. */
static ggml_tensor *read_states(ggml_context *context, ggml_tensor *states, ggml_tensor *vectors) {
    return ggml_sum_rows(context, ggml_mul(context, states, vectors));
}

static ggml_tensor *go_by_tokens(sk_gpu *gpu, const sk_delta_inputs *in, ggml_tensor **flat) {
    ggml_context *context = gpu->context;
    size_t size = sk_extent_of(in->values, 0), heads = sk_extent_of(in->values, 1);
    size_t length = sk_extent_of(in->values, 2), legs = sk_extent_of(in->values, 3);
    ggml_tensor *states = sk_reshape(context, *flat, size, size, heads, legs), *outputs = NULL;
    ggml_tensor *decays = ggml_exp(context, in->log_decays);
    for (size_t token = 0; token < length; token++) {
        if (!sk_gpu_ok(gpu))
            return NULL;
        ggml_tensor *key = token_of(context, in->keys, token);
        ggml_tensor *value =
            sk_reshape(context, token_of(context, in->values, token), 1, size, heads, legs);
        states = ggml_mul(context, states, token_of(context, decays, token));
        ggml_tensor *correction = ggml_sub(context, value, read_states(context, states, key));
        correction = ggml_mul(context, correction, token_of(context, in->strengths, token));
        states = ggml_add(context, states,
                          ggml_mul(context, ggml_repeat(context, key, states), correction));
        ggml_tensor *output = read_states(context, states, token_of(context, in->queries, token));
        outputs =
            sk_append(context, outputs, sk_reshape(context, output, size * heads, 1, legs, 1), 1);
    }
    *flat = sk_reshape(context, states, size * size * heads, legs, 1, 1);
    outputs = sk_reshape(context, outputs, size * heads, length * legs, 1, 1);
    return ggml_scale(context, outputs, 1 / sqrtf((float)size));
}

ggml_tensor *sk_gpu_delta_rule(sk_gpu *gpu, const sk_delta_inputs *inputs, ggml_tensor **states) {
    ggml_tensor *sketch =
        gpu->options.exact ? NULL : fuse(sk_device_sketch(&gpu->device), inputs, *states);
    if (!sketch || !sk_device_supports(&gpu->device, sketch))
        return go_by_tokens(gpu, inputs, states);
    ggml_tensor *both = fuse(gpu->context, inputs, *states), *before = *states;
    *states = ggml_view_2d(gpu->context, both, before->ne[0], before->ne[1], before->nb[1],
                           ggml_nbytes(inputs->values));
    return sk_view(gpu->context, both, 1, 0,
                   sk_extent_of(inputs->values, 2) * sk_extent_of(inputs->values, 3));
}
