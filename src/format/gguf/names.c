#include "format/gguf/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/number.h"

/* The first that starts a name, after any "blk.N.", applies. */
static const struct {
    const char *theirs, *ours;
    const char *architecture; /* NULL for all */
} modules[] = {
    {"token_embd.", .ours = "model.embed_tokens."},
    {"output_norm.", .ours = "model.norm."},
    {"output.", .ours = "lm_head."},
    {"rope_freqs.", .ours = SK_ROPE_DIVISORS "."},
    {"attn_norm.", .ours = "input_layernorm."},
    {"attn_q.", .ours = "self_attn.q_proj."},
    {"attn_k.", .ours = "self_attn.k_proj."},
    {"attn_v.", .ours = "self_attn.v_proj."},
    {"attn_output.", .ours = "self_attn.o_proj."},
    {"attn_q_norm.", .ours = "self_attn.q_norm."},
    {"attn_k_norm.", .ours = "self_attn.k_norm."},
    {"post_attention_norm.", .ours = "post_attention_layernorm."},
    {"ffn_norm.", "pre_feedforward_layernorm.", "gemma3"},
    {"post_ffw_norm.", "post_feedforward_layernorm.", "gemma3"},
    {"ffn_norm.", .ours = "post_attention_layernorm."},
    {"ffn_gate.", .ours = "mlp.gate_proj."},
    {"ffn_up.", .ours = "mlp.up_proj."},
    {"ffn_down.", .ours = "mlp.down_proj."},
    {"ffn_gate_inp.", .ours = "mlp.gate."},
    {"ffn_gate_exps.", .ours = "mlp.switch_mlp.gate_proj."},
    {"ffn_up_exps.", .ours = "mlp.switch_mlp.up_proj."},
    {"ffn_down_exps.", .ours = "mlp.switch_mlp.down_proj."},

    {"attn_qkv.", "linear_attn.in_proj_qkv.", "qwen35"},
    {"attn_gate.", "linear_attn.in_proj_z.", "qwen35"},
    {"ssm_beta.", "linear_attn.in_proj_b.", "qwen35"},
    {"ssm_alpha.", "linear_attn.in_proj_a.", "qwen35"},
    {"ssm_a", "linear_attn.rates", "qwen35"},
    {"ssm_dt.bias", "linear_attn.dt_bias", "qwen35"},
    {"ssm_conv1d.", "linear_attn.conv1d.", "qwen35"},
    {"ssm_norm.", "linear_attn.norm.", "qwen35"},
    {"ssm_out.", "linear_attn.out_proj.", "qwen35"},
    {"nextn.eh_proj.", "mtp.fc.", "qwen35"},
    {"nextn.enorm.", "mtp.pre_fc_norm_embedding.", "qwen35"},
    {"nextn.hnorm.", "mtp.pre_fc_norm_hidden.", "qwen35"},
    {"nextn.shared_head_norm.", "mtp.norm.", "qwen35"},
};

typedef struct name_parts {
    int64_t block; /* or -1 */
    const char *module;
} name_parts;

static name_parts split_name(const char *name) {
    if (!sk_starts_with(name, "blk."))
        return (name_parts){-1, name};
    const char *number = name + strlen("blk.");
    size_t digits = strspn(number, "0123456789");
    if (digits < 1 || digits > 9 || number[digits] != '.')
        return (name_parts){-1, name};
    return (name_parts){strtol(number, NULL, 10), number + digits + 1};
}

static saker_status add_renamed(sk_checkpoint *checkpoint, const sk_gguf_naming *naming,
                                sk_tensor tensor, name_parts parts, saker_error *error) {
    const char *module = "", *rest = parts.module;
    for (size_t i = 0; i < SK_COUNT(modules) && !*module; i++)
        if (sk_starts_with(rest, modules[i].theirs) &&
            (!modules[i].architecture ||
             strcmp(modules[i].architecture, naming->architecture) == 0)) {
            module = modules[i].ours;
            rest += strlen(modules[i].theirs);
        }
    char name[2 * SK_GGUF_MAX_NAME_SIZE];
    bool in_mtp = naming->mtp_layers && parts.block >= naming->layers;
    if (parts.block < 0 || sk_starts_with(module, "mtp."))
        snprintf(name, sizeof name, "%s%s", module, rest);
    else
        snprintf(name, sizeof name, "%s.layers.%" PRId64 ".%s%s", in_mtp ? "mtp" : "model",
                 parts.block - (in_mtp ? naming->layers : 0), module, rest);
    tensor.name = name;
    return sk_reader_add_tensor(checkpoint, &tensor, error);
}

/* Rows are whole blocks in every type, so a matrix can be parted between any two. */
static saker_status add_pair(sk_checkpoint *checkpoint, const sk_gguf_naming *naming,
                             const sk_tensor *joined, const char *const modules_in_it[2],
                             int64_t second_rows, saker_error *error) {
    size_t rows = joined->shape[0];
    if (joined->rank != 2 || second_rows < 1 || (size_t)second_rows >= rows)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "tensor %s must be a matrix of more than %" PRId64 " rows", joined->name,
                       second_rows);
    sk_tensor first = *joined, second = *joined;
    second.shape[0] = (size_t)second_rows;
    second.size = joined->size / rows * second.shape[0];
    first.shape[0] -= second.shape[0];
    first.size -= second.size;
    second.data = (const char *)first.data + first.size;
    int64_t block = split_name(joined->name).block;
    SK_TRY(add_renamed(checkpoint, naming, first, (name_parts){block, modules_in_it[0]}, error));
    return add_renamed(checkpoint, naming, second, (name_parts){block, modules_in_it[1]}, error);
}

saker_status sk_gguf_add_tensor(sk_checkpoint *checkpoint, const sk_gguf_naming *naming,
                                const sk_tensor *tensor, saker_error *error) {
    static const char *const channels_and_gate[] = {"attn_qkv.weight", "attn_gate.weight"};
    static const char *const both_rates[] = {"ssm_beta.weight", "ssm_alpha.weight"};
    name_parts parts = split_name(tensor->name);
    bool is_hybrid = strcmp(naming->architecture, "qwen35") == 0;
    if (is_hybrid && strcmp(parts.module, "attn_qkv_gate.weight") == 0)
        return add_pair(checkpoint, naming, tensor, channels_and_gate, naming->gate_rows, error);
    if (is_hybrid && strcmp(parts.module, "ssm_beta_alpha.weight") == 0)
        return add_pair(checkpoint, naming, tensor, both_rates, naming->value_heads, error);
    return add_renamed(checkpoint, naming, *tensor, parts, error);
}

json_object *sk_gguf_setting(const json_object *values, const char *architecture, const char *key) {
    char full_key[256];
    snprintf(full_key, sizeof full_key, "%.100s.%s", architecture, key);
    return sk_json_get(values, full_key);
}

saker_status sk_gguf_read_naming(const sk_gguf_header *header, sk_gguf_naming *naming,
                                 saker_error *error) {
    const json_object *values = header->values;
    const char *name = NULL;
    SK_TRY(sk_json_string(values, "general.architecture", &name, error));
    if (!name)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "its GGUF metadata lacks \"general.architecture\"");
    int64_t mtp_layers = json_object_get_int(sk_gguf_setting(values, name, "nextn_predict_layers"));
    *naming = (sk_gguf_naming){
        .architecture = name,
        .layers = json_object_get_int(sk_gguf_setting(values, name, "block_count")) - mtp_layers,
        .mtp_layers = mtp_layers,
        .gate_rows = json_object_get_int(sk_gguf_setting(values, name, "ssm.inner_size")),
        .value_heads = json_object_get_int(sk_gguf_setting(values, name, "ssm.time_step_rank"))};
    return SAKER_OK;
}
