#include "format/gguf/attachments.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/number.h"

/* A member of one of Hugging Face's files, and the GGUF key that it is copied from. */
typedef struct renaming {
    const char *member, *key;
} renaming;

static const renaming shape_keys[] = {
    {"num_hidden_layers", "block_count"},
    {"hidden_size", "embedding_length"},
    {"intermediate_size", "feed_forward_length"},
    {"max_position_embeddings", "context_length"},
    {"num_attention_heads", "attention.head_count"},
    {"num_key_value_heads", "attention.head_count_kv"},
    {"rms_norm_eps", "attention.layer_norm_rms_epsilon"},
};

static const renaming rope_keys[] = {
    {"rope_theta", "rope.freq_base"},
    {"original_max_position_embeddings", "rope.scaling.original_context_length"},
    {"attention_factor", "rope.scaling.yarn_attn_factor"},
    {"beta_fast", "rope.scaling.yarn_beta_fast"},
    {"beta_slow", "rope.scaling.yarn_beta_slow"},
    {"truncate", "rope.scaling.yarn_truncate"},
};

static const renaming delta_net_keys[] = {
    {"linear_conv_kernel_dim", "ssm.conv_kernel"},
    {"linear_key_head_dim", "ssm.state_size"},
    {"linear_num_key_heads", "ssm.group_count"},
    {"linear_num_value_heads", "ssm.time_step_rank"},
    {"mtp_num_hidden_layers", "nextn_predict_layers"},
};

static const struct {
    const char *member, *key;
    bool ends;
} named_tokens[] = {
    {"bos_token", "tokenizer.ggml.bos_token_id", false},
    {"unk_token", "tokenizer.ggml.unknown_token_id", false},
    {"pad_token", "tokenizer.ggml.padding_token_id", false},
    {"eos_token", "tokenizer.ggml.eos_token_id", true},
    {"eot_token", "tokenizer.ggml.eot_token_id", true},
    {"eom_token", "tokenizer.ggml.eom_token_id", true},
};

/* Most files keep only one of a model's end ids, and leave the others to be known by spelling. */
static const char *const end_spellings[] = {
    "<|im_end|>",      "<|endoftext|>", "<|eot_id|>", "<|eom_id|>",
    "<|end_of_text|>", "<|end|>",       "</s>",       "<end_of_turn>",
};

/* A JSON file in the making. The first failure sticks. */
typedef struct draft {
    const json_object *values;
    const char *architecture;
    saker_status status;
    saker_error *error;
} draft;

/* Takes over `value`. Returns it, borrowed, or NULL after a failure. A NULL key appends. */
static json_object *put(draft *self, json_object *parent, const char *key, json_object *value) {
    if (self->status == SAKER_OK && parent && value &&
        (key ? json_object_object_add(parent, key, value) : json_object_array_add(parent, value)) ==
            0)
        return value;
    json_object_put(value);
    if (self->status == SAKER_OK)
        self->status = sk_fail_memory(self->error);
    return NULL;
}

/* Releases `object`. */
static saker_status attach(draft *self, sk_checkpoint *checkpoint, const char *name,
                           json_object *object) {
    sk_attachment file = {.name = name, .path = checkpoint->path};
    const char *text =
        object ? json_object_to_json_string_length(object, JSON_C_TO_STRING_PLAIN, &file.bytes.size)
               : NULL;
    file.bytes.data = text ? sk_arena_copy(&checkpoint->arena, text, file.bytes.size) : NULL;
    json_object_put(object);
    SK_TRY(self->status);
    if (!file.bytes.data)
        return sk_fail_memory(self->error);
    file.identity = sk_hash(0, file.bytes.data, file.bytes.size);
    return sk_reader_add_attachment(checkpoint, &file, self->error);
}

static json_object *setting(const draft *self, const char *key) {
    return sk_gguf_setting(self->values, self->architecture, key);
}

static void copy_settings(draft *self, json_object *target, const renaming *keys, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (setting(self, keys[i].key))
            put(self, target, keys[i].member, json_object_get(setting(self, keys[i].key)));
}

static void write_rope(draft *self, json_object *rope, int32_t head_size) {
    copy_settings(self, rope, rope_keys, SK_COUNT(rope_keys));
    json_object *factor = setting(self, "rope.scaling.factor");
    factor = factor ? factor : setting(self, "rope.scale_linear");
    const char *type = json_object_get_string(setting(self, "rope.scaling.type"));
    if (!type)
        type = json_object_get_double(factor) != 0 ? "linear" : "none";
    if (strcmp(type, "none") != 0)
        put(self, rope, "rope_type", json_object_new_string(type));
    if (factor)
        put(self, rope, "factor", json_object_get(factor));
    double turned = json_object_get_double(setting(self, "rope.dimension_count"));
    if (turned > 0 && head_size > 0)
        put(self, rope, "partial_rotary_factor", json_object_new_double(turned / head_size));
    /* Converters reorder the rows of a llama's queries and keys to suit this. */
    if (strcmp(self->architecture, "llama") == 0)
        put(self, rope, "adjacent_pairs", json_object_new_boolean(true));
}

static int32_t width_a_head(const draft *self) {
    int32_t heads = json_object_get_int(setting(self, "attention.head_count"));
    return heads > 0 ? json_object_get_int(setting(self, "embedding_length")) / heads : 0;
}

static int32_t find_head_size(const draft *self) {
    json_object *stated = setting(self, "attention.key_length");
    return stated ? json_object_get_int(stated) : width_a_head(self);
}

/* Older files have no list of the layers' types, but a layer's tensors show it in all. */
static void write_qwen3_5(draft *self, json_object *config, const sk_checkpoint *checkpoint,
                          const sk_gguf_naming *naming) {
    put(self, config, "model_type", json_object_new_string("qwen3_5"));
    put(self, config, "num_hidden_layers", json_object_new_int64(naming->layers));
    copy_settings(self, config, delta_net_keys, SK_COUNT(delta_net_keys));
    put(self, config, "linear_value_head_dim",
        json_object_new_int64(naming->gate_rows / SK_MAX(naming->value_heads, 1)));
    json_object *types = put(self, config, "layer_types", json_object_new_array());
    for (int64_t layer = 0; layer < SK_MIN(naming->layers, (int64_t)checkpoint->tensor_count);
         layer++) {
        char name[64];
        snprintf(name, sizeof name, "model.layers.%" PRId64 ".linear_attn.rates", layer);
        bool is_linear = sk_checkpoint_tensor(checkpoint, name);
        put(self, types, NULL,
            json_object_new_string(is_linear ? "linear_attention" : "full_attention"));
    }
}

/* The file does not say how scores are scaled. Only the largest model, which is known by its
 * layers, does not scale them by its heads' size. */
static void write_gemma3(draft *self, json_object *config, json_object *rope, int32_t head_size) {
    enum { LAYERS_OF_27B = 62 };
    static const renaming keys[] = {{"sliding_window", "attention.sliding_window"},
                                    {"sliding_window_pattern", "attention.sliding_window_pattern"},
                                    {"rope_local_base_freq", "rope.freq_base_swa"},
                                    {"final_logit_softcapping", "final_logit_softcapping"}};
    copy_settings(self, config, keys, SK_COUNT(keys));
    if (!setting(self, "attention.sliding_window"))
        put(self, config, "sliding_window_pattern", json_object_new_int(1));
    bool is_27b = json_object_get_int(setting(self, "block_count")) == LAYERS_OF_27B;
    put(self, config, "query_pre_attn_scalar",
        json_object_new_int(is_27b ? width_a_head(self) : head_size));
    put(self, config, SK_WHOLE_GAINS, json_object_new_boolean(true));
    put(self, config, "rope_scaling", json_object_get(rope)); /* for the full layers alone */
}

static void write_qwen3_moe(draft *self, json_object *config) {
    static const renaming keys[] = {{"num_experts", "expert_count"},
                                    {"num_experts_per_tok", "expert_used_count"},
                                    {"moe_intermediate_size", "expert_feed_forward_length"}};
    put(self, config, "model_type", json_object_new_string("qwen3_moe"));
    copy_settings(self, config, keys, SK_COUNT(keys));
    put(self, config, "norm_topk_prob", json_object_new_boolean(true)); /* as llama.cpp takes it */
}

/* Settings that change what a model computes, and that no config of ours can express. */
static saker_status refuse_variants(const draft *self) {
    json_object *causal = setting(self, "attention.causal");
    json_object *amplitude = setting(self, "rope.scaling.attn_factor");
    const char *key = NULL;
    if (json_object_get_int(setting(self, "expert_count")) > 0 &&
        strcmp(self->architecture, "qwen3moe") != 0)
        key = "expert_count";
    else if (causal && !json_object_get_boolean(causal))
        key = "attention.causal";
    else if (amplitude && json_object_get_double(amplitude) != 1)
        key = "rope.scaling.attn_factor";
    if (sk_json_get(self->values, "prism.hadamard.version"))
        return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED,
                       "weights that \"prism.hadamard\" has rotated are not supported");
    if (!key)
        return SAKER_OK;
    return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED, "\"%.60s.%s\" of %.60s is not supported",
                   self->architecture, key, json_object_get_string(setting(self, key)));
}

saker_status sk_gguf_attach_config(sk_checkpoint *checkpoint, const sk_gguf_header *header,
                                   const sk_gguf_naming *naming, saker_error *error) {
    draft self = {header->values, naming->architecture, .error = error};
    const sk_tensor *embedding = sk_checkpoint_tensor(checkpoint, "model.embed_tokens.weight");
    if (!embedding)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "it has no token_embd.weight, so this GGUF file is no language model");
    SK_TRY(refuse_variants(&self));

    json_object *config = json_object_new_object();
    int32_t head_size = find_head_size(&self);
    bool tied = !sk_checkpoint_tensor(checkpoint, "lm_head.weight");
    bool attention_bias = sk_checkpoint_tensor(checkpoint, "model.layers.0.self_attn.q_proj.bias");
    bool mlp_bias = sk_checkpoint_tensor(checkpoint, "model.layers.0.mlp.up_proj.bias");
    put(&self, config, "model_type", json_object_new_string(self.architecture));
    copy_settings(&self, config, shape_keys, SK_COUNT(shape_keys));
    put(&self, config, "head_dim", json_object_new_int(head_size));
    put(&self, config, "vocab_size", json_object_new_int64((int64_t)embedding->shape[0]));
    put(&self, config, "tie_word_embeddings", json_object_new_boolean(tied));
    put(&self, config, "attention_bias", json_object_new_boolean(attention_bias));
    put(&self, config, "mlp_bias", json_object_new_boolean(mlp_bias));
    json_object *rope = put(&self, config, "rope_parameters", json_object_new_object());
    write_rope(&self, rope, head_size);
    if (strcmp(self.architecture, "gemma3") == 0)
        write_gemma3(&self, config, rope, head_size);
    if (strcmp(self.architecture, "qwen35") == 0)
        write_qwen3_5(&self, config, checkpoint, naming);
    if (strcmp(self.architecture, "qwen3moe") == 0)
        write_qwen3_moe(&self, config);
    return attach(&self, checkpoint, "config.json", config);
}

static bool is_end_spelling(sk_bytes spelling) {
    for (size_t i = 0; i < SK_COUNT(end_spellings); i++)
        if (spelling.size == strlen(end_spellings[i]) &&
            memcmp(spelling.data, end_spellings[i], spelling.size) == 0)
            return true;
    return false;
}

/* One pass along the vocabulary, since a token can only be reached by skipping those before it. */
static saker_status write_tokens(draft *self, const sk_gguf_header *header, json_object *config,
                                 json_object *ends) {
    sk_gguf_list spellings, types;
    SK_TRY(sk_gguf_find_tokens(header, &spellings, &types, self->error));
    int64_t ids[SK_COUNT(named_tokens)];
    for (size_t i = 0; i < SK_COUNT(ids); i++) {
        ids[i] = -1;
        SK_TRY(
            sk_json_int(self->values, named_tokens[i].key, -1, UINT32_MAX, &ids[i], self->error));
    }
    for (int64_t id = 0; id < (int64_t)spellings.count; id++) {
        sk_bytes spelling = sk_gguf_take_string(&spellings.items);
        bool is_end = sk_gguf_take_number(&types.items, 4) == SK_GGUF_TOKEN_CONTROL &&
                      is_end_spelling(spelling);
        for (size_t i = 0; i < SK_COUNT(ids); i++)
            if (ids[i] == id) {
                put(self, config, named_tokens[i].member,
                    json_object_new_string_len(spelling.data, (int)spelling.size));
                is_end |= named_tokens[i].ends;
            }
        if (is_end)
            put(self, ends, NULL, json_object_new_int64(id));
    }
    return self->status;
}

static void write_templates(draft *self, json_object *config) {
    static const renaming templates[] = {{"default", "tokenizer.chat_template"},
                                         {"tool_use", "tokenizer.chat_template.tool_use"}};
    json_object *list = NULL;
    for (size_t i = 0; i < SK_COUNT(templates); i++) {
        json_object *source = sk_json_get(self->values, templates[i].key);
        if (!source)
            continue;
        list = list ? list : put(self, config, "chat_template", json_object_new_array());
        json_object *entry = put(self, list, NULL, json_object_new_object());
        put(self, entry, "name", json_object_new_string(templates[i].member));
        put(self, entry, "template", json_object_get(source));
    }
}

saker_status sk_gguf_attach_text(sk_checkpoint *checkpoint, const sk_gguf_header *header,
                                 uint64_t identity, saker_error *error) {
    draft self = {.values = header->values, .error = error};
    if (sk_json_get(header->values, "tokenizer.ggml.tokens")) {
        sk_attachment tokenizer = {"tokenizer.json", checkpoint->path, header->bytes, identity};
        SK_TRY(sk_reader_add_attachment(checkpoint, &tokenizer, error));
    }
    json_object *config = json_object_new_object(), *generation = json_object_new_object();
    json_object *ends = put(&self, generation, "eos_token_id", json_object_new_array());
    write_templates(&self, config);
    self.status = write_tokens(&self, header, config, ends);
    self.status = attach(&self, checkpoint, "tokenizer_config.json", config);
    return attach(&self, checkpoint, "generation_config.json", generation);
}
