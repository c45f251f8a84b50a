#include "model/blocks/mixture.h"

#include <stdio.h>
#include <string.h>

typedef struct mixture_block {
    sk_block block;
    sk_projection router, shared_inner, shared_down;
    sk_mixture mixture;
} mixture_block;

static saker_status run(const sk_block *block, const sk_pass *pass) {
    const mixture_block *self = (const mixture_block *)block;
    sk_backend *backend = pass->backend;
    SK_TRY(backend->ops->project(backend, &self->router, pass->error));
    SK_TRY(backend->ops->mixture->route(backend, &self->mixture, pass->error));
    if (self->mixture.has_shared) {
        SK_TRY(backend->ops->project(backend, &self->shared_inner, pass->error));
        SK_TRY(backend->ops->project(backend, &self->shared_down, pass->error));
    }
    return backend->ops->mixture->mix(backend, &self->mixture, pass->error);
}

static void read_count(sk_binder *binder, const char *key, int32_t *count, int32_t most) {
    *count = sk_config_count(binder, key, *count ? *count : SK_REQUIRED, most);
}

static void require_text(sk_binder *binder, const char *key, const char *supported) {
    const char *text = sk_config_text(binder, binder->config, key, supported);
    if (strcmp(text, supported) != 0)
        sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED,
                       "the \"%s\" \"%.60s\" is not supported for experts (%s is)", key, text,
                       supported);
}

static void read_groups(sk_binder *binder, sk_routing *routing) {
    read_count(binder, "n_group", &routing->groups, SK_MAX_EXPERTS);
    read_count(binder, "topk_group", &routing->chosen_groups, routing->groups);
    if (sk_bind_ok(binder) && routing->groups > 1 &&
        (routing->experts % routing->groups || routing->experts < 2 * routing->groups))
        sk_config_fail(binder, SAKER_ERROR_FORMAT,
                       "\"n_group\" (%d) must cut the %d experts into equal groups of two or more",
                       routing->groups, routing->experts);
}

static void read_sigmoid_settings(sk_binder *binder, sk_mixture_traits *traits) {
    sk_routing *routing = &traits->routing;
    require_text(binder, "scoring_func", "sigmoid");
    require_text(binder, "topk_method", "noaux_tc");
    read_count(binder, "n_routed_experts", &routing->experts, SK_MAX_EXPERTS);
    read_groups(binder, routing);
    routing->scale = (float)sk_config_number(binder, binder->config, "routed_scaling_factor",
                                             routing->scale ? routing->scale : 1);
    traits->shared_experts =
        sk_config_integer(binder, "n_shared_experts", traits->shared_experts, 0, SK_MAX_CHOSEN);
}

static void read_softmax_settings(sk_binder *binder, sk_mixture_traits *traits) {
    sk_routing *routing = &traits->routing;
    bool renamed = sk_json_get(binder->config, "num_local_experts");
    read_count(binder, renamed ? "num_local_experts" : "num_experts", &routing->experts,
               SK_MAX_EXPERTS);
    routing->groups = routing->chosen_groups = 1;
    routing->scale = 1;
    if (traits->gated_shared_width)
        read_count(binder, "shared_expert_intermediate_size", &traits->gated_shared_width,
                   SK_MAX_WIDTH);
}

void sk_prepare_mixture(sk_binder *binder, sk_mixture_traits *traits) {
    sk_routing *routing = &traits->routing;
    require_text(binder, "hidden_act", "silu");
    if (routing->scoring == SK_SIGMOID)
        read_sigmoid_settings(binder, traits);
    else
        read_softmax_settings(binder, traits);
    read_count(binder, "moe_intermediate_size", &traits->width, SK_MAX_WIDTH);
    read_count(binder, "num_experts_per_tok", &routing->chosen, SK_MAX_CHOSEN);
    routing->normalized =
        sk_config_flag(binder, binder->config, "norm_topk_prob", routing->normalized);
    if (!sk_bind_ok(binder))
        return;
    int32_t eligible = routing->experts / routing->groups * routing->chosen_groups;
    if (routing->chosen > eligible)
        sk_config_fail(binder, SAKER_ERROR_FORMAT,
                       "\"num_experts_per_tok\" (%d) is more than the %d experts to choose from",
                       routing->chosen, eligible);
}

static sk_expert bind_expert(sk_binder *binder, const char *module, int32_t inner, bool routed) {
    static const char *const names[] = {"gate_proj", "up_proj", "down_proj"};
    static const sk_role shared_roles[] = {SK_ROLE_GATE, SK_ROLE_UP, SK_ROLE_DOWN};
    int32_t width = binder->network->shape.width;
    sk_expert expert;
    for (size_t i = 0; i < SK_EXPERT_MATRICES; i++) {
        char name[64];
        snprintf(name, sizeof name, "%s.%s", module, names[i]);
        bool down = i == SK_EXPERT_DOWN;
        expert.matrices[i] = sk_bind_matrix(binder, name, routed ? SK_ROLE_EXPERT : shared_roles[i],
                                            down ? width : inner, down ? inner : width);
    }
    return expert;
}

static void bind_router(sk_binder *binder, mixture_block *self) {
    sk_mixture *mixture = &self->mixture;
    int32_t width = binder->network->shape.width, count = mixture->routing.experts;
    self->router = (sk_projection){.input = SK_RESIDUAL,
                                   .norm = mixture->norm,
                                   .part_count = mixture->gated_shared ? 2 : 1,
                                   .outputs = {SK_AFFINITIES, SK_COMMON_GATE}};
    sk_linear *parts = self->router.parts;
    parts[0].matrix = sk_bind_matrix(binder, "mlp.gate", SK_ROLE_ROUTER, count, width);
    if (mixture->gated_shared)
        parts[1].matrix =
            sk_bind_matrix(binder, "mlp.shared_expert_gate", SK_ROLE_ROUTER, 1, width);
    if (mixture->routing.scoring == SK_SIGMOID)
        mixture->routing.biases =
            sk_bind_floats(binder, "mlp.gate.e_score_correction_bias", 1, &(size_t){count});
}

static void bind_shared(sk_binder *binder, mixture_block *self, int32_t inner) {
    const char *module = self->mixture.gated_shared ? "mlp.shared_expert" : "mlp.shared_experts";
    sk_expert shared = bind_expert(binder, module, inner, false);
    self->shared_inner = (sk_projection){.input = SK_RESIDUAL,
                                         .norm = self->mixture.norm,
                                         .part_count = 2,
                                         .parts = {{.matrix = shared.matrices[SK_EXPERT_GATE]},
                                                   {.matrix = shared.matrices[SK_EXPERT_UP]}},
                                         .outputs = {SK_INNER},
                                         .combination = SK_SWIGLU};
    self->shared_down = (sk_projection){.input = SK_INNER,
                                        .part_count = 1,
                                        .parts = {{.matrix = shared.matrices[SK_EXPERT_DOWN]}},
                                        .outputs = {SK_COMMON}};
}

void sk_add_mixture(sk_binder *binder, const sk_mixture_traits *traits) {
    mixture_block *self = sk_bind_block(binder, sizeof *self, run);
    sk_expert *experts = sk_bind_memory(binder, (size_t)traits->routing.experts, sizeof *experts);
    if (!self || !experts)
        return;
    sk_network *network = binder->network;
    int32_t shared_width = traits->gated_shared_width + traits->shared_experts * traits->width;
    self->mixture = (sk_mixture){
        .norm = sk_bind_rms_norm(binder, "post_attention_layernorm", network->shape.width),
        .routing = traits->routing,
        .experts = experts,
        .has_shared = shared_width > 0,
        .gated_shared = traits->gated_shared_width > 0,
        .wave_size = SK_DEFAULT_WAVE,
        .next = network->mixtures};
    network->mixtures = &self->mixture;
    bind_router(binder, self);
    if (shared_width)
        bind_shared(binder, self, shared_width);
    for (int32_t i = 0; i < traits->routing.experts && sk_bind_ok(binder); i++) {
        char module[32];
        snprintf(module, sizeof module, "mlp.experts.%d", i);
        experts[i] = bind_expert(binder, module, traits->width, true);
    }
}
