#include "model/blocks/latent.h"

#include <math.h>
#include <string.h>

#define MODULE "self_attn."

enum { MAX_INDEX_HEADS = 1024, MAX_QUERY_RANK = 1 << 16 };

/* Of the norms inside the block, whatever the config's is. */
static const float inner_epsilon = 1e-6f;

typedef struct latent_block {
    sk_block block;
    sk_projection input, queries, output; /* without a query rank, `queries` has no parts */
    sk_latent_attention attention;
    sk_indexer indexer; /* {0} if the layer has none */
} latent_block;

static saker_status run(const sk_block *block, const sk_pass *pass) {
    const latent_block *self = (const latent_block *)block;
    const sk_indexer *indexer = self->indexer.heads ? &self->indexer : NULL;
    sk_backend *backend = pass->backend;
    const sk_latent_ops *ops = backend->ops->latent;
    SK_TRY(backend->ops->project(backend, &self->input, pass->error));
    SK_TRY(ops->remember(backend, &self->attention, indexer, pass->error));
    if (pass->last_layer)
        backend->ops->narrow(backend, pass->layer);
    if (self->queries.part_count)
        SK_TRY(backend->ops->project(backend, &self->queries, pass->error));
    if (indexer)
        SK_TRY(ops->choose(backend, indexer, pass->error));
    SK_TRY(ops->attend(backend, &self->attention, pass->error));
    return backend->ops->project(backend, &self->output, pass->error);
}

static int32_t read_size(sk_binder *binder, const char *key, int32_t preset) {
    return sk_config_count(binder, key, preset, SK_MAX_HEAD_SIZE);
}

static void read_sizes(sk_binder *binder, sk_latent_sizes *sizes) {
    bool direct = !sizes->index_budget && sk_config_is_null(binder, "q_lora_rank");
    sizes->query_rank =
        direct ? 0 : sk_config_count(binder, "q_lora_rank", sizes->query_rank, MAX_QUERY_RANK);
    sizes->latent = read_size(binder, "kv_lora_rank", sizes->latent);
    sizes->plain_key = read_size(binder, "qk_nope_head_dim", sizes->plain_key);
    sizes->rotary_key = read_size(binder, "qk_rope_head_dim", sizes->rotary_key);
    sizes->value = read_size(binder, "v_head_dim", sizes->value);
    if (sizes->rotary_key % 2)
        sk_config_fail(binder, SAKER_ERROR_FORMAT, "\"qk_rope_head_dim\" must be even");
    if (sizes->rotary_key + SK_MAX(sizes->latent, sizes->plain_key) > SK_MAX_HEAD_SIZE)
        sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED,
                       "\"qk_rope_head_dim\" may add up to at most %d with \"kv_lora_rank\", and "
                       "with \"qk_nope_head_dim\"",
                       SK_MAX_HEAD_SIZE);
    if (!sizes->index_budget)
        return;
    sizes->index_budget = sk_config_count(binder, "index_topk", sizes->index_budget, INT32_MAX);
    sizes->index_heads =
        sk_config_count(binder, "index_n_heads", sizes->index_heads, MAX_INDEX_HEADS);
    sizes->index_size = sk_config_integer(binder, "index_head_dim", sizes->index_size,
                                          sizes->rotary_key, SK_MAX_HEAD_SIZE);
    if (sizes->index_size < sizes->rotary_key)
        sk_config_fail(binder, SAKER_ERROR_FORMAT,
                       "\"index_head_dim\" must be at least \"qk_rope_head_dim\"");
}

/* A string with an F for each layer that has an indexer, and an S for each other. */
static void read_index_letters(sk_binder *binder, const char *letters, bool *has_indexer) {
    size_t layers = (size_t)binder->network->shape.layers;
    if (strlen(letters) != layers || strspn(letters, "FS") != layers)
        sk_config_fail(binder, SAKER_ERROR_FORMAT,
                       "\"index_topk_pattern\" must have an F or an S for each of %zu layers",
                       layers);
    for (size_t i = 0; i < layers && sk_bind_ok(binder); i++)
        has_indexer[i] = letters[i] == 'F';
}

static const bool *find_indexers(sk_binder *binder) {
    int32_t layers = binder->network->shape.layers;
    int32_t period = sk_config_integer(binder, "index_topk_freq", 1, 0, INT32_MAX);
    int32_t offset = sk_config_integer(binder, "index_skip_topk_offset", 2, 0, INT32_MAX);
    bool *has_indexer = sk_bind_memory(binder, (size_t)layers, sizeof *has_indexer);
    if (!has_indexer)
        return NULL;
    for (int32_t i = 0; i < layers; i++)
        has_indexer[i] = SK_MAX(i - offset + 1, 0) % SK_MAX(period, 1) == 0;
    json_object *pattern = sk_json_get(binder->config, "index_topk_pattern");
    if (sk_json_get(binder->config, "indexer_types"))
        sk_config_layer_flags(binder, "indexer_types", "full", "shared", has_indexer);
    else if (json_object_is_type(pattern, json_type_string))
        read_index_letters(binder, json_object_get_string(pattern), has_indexer);
    else
        sk_config_layer_flags(binder, "index_topk_pattern", "full", "shared", has_indexer);
    if (!has_indexer[0])
        sk_config_fail(binder, SAKER_ERROR_FORMAT,
                       "the first of \"indexer_types\" must be \"full\", for others to share");
    return has_indexer;
}

static sk_entry_layer bind_pool(sk_binder *binder, int32_t layers, int32_t size) {
    sk_entry_layer first = {0};
    if (!sk_bind_ok(binder))
        return first;
    sk_kv_shape pages = {(size_t)layers, 1, (size_t)size, .entries = true};
    sk_store *store = NULL;
    saker_status status =
        sk_paged_store_create(binder->network->backend, pages, &store, &first.pool, binder->error);
    first.state = sk_bind_store(binder, status, store);
    return first;
}

static bool has_indexer(const sk_latent_traits *traits, int32_t layer) {
    return traits->sizes.index_budget && (!traits->has_indexer || traits->has_indexer[layer]);
}

static void bind_pools(sk_binder *binder, sk_latent_traits *traits) {
    const sk_latent_sizes *sizes = &traits->sizes;
    int32_t layers = binder->network->shape.layers, indexers = 0;
    for (int32_t layer = 0; layer < layers; layer++)
        indexers += has_indexer(traits, layer);
    traits->attention.entries = bind_pool(binder, layers, sizes->latent + sizes->rotary_key);
    binder->network->has_indexer = traits->has_indexer;
    if (indexers)
        traits->indexer.keys = bind_pool(binder, indexers, sizes->index_size);
}

/* The indexer turns its keys as attention does. */
static bool pairs_adjacent_elements(sk_binder *binder, bool sparse) {
    bool adjacent = sk_config_flag(binder, binder->config, "rope_interleave", true);
    if (sparse &&
        (!adjacent || !sk_config_flag(binder, binder->config, "indexer_rope_interleave", true)))
        sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED,
                       "\"rope_interleave\" and \"indexer_rope_interleave\" must be true");
    return adjacent;
}

void sk_prepare_latent(sk_binder *binder, sk_shape preset, sk_latent_traits *traits) {
    sk_shape *shape = &binder->network->shape;
    sk_latent_sizes *sizes = &traits->sizes;
    bool sparse = sizes->index_budget > 0;
    preset.head_size = sizes->rotary_key;
    sk_bind_shape(binder, preset);
    read_sizes(binder, sizes);
    shape->kv_heads = 1;
    shape->head_size = sizes->plain_key + sizes->rotary_key;
    traits->bias = sk_config_flag(binder, binder->config, "attention_bias", false);
    traits->has_indexer = sparse ? find_indexers(binder) : NULL;

    sk_rope_traits rotary = {.size = sizes->rotary_key,
                             .adjacent_pairs = pairs_adjacent_elements(binder, sparse)};
    const sk_rope *rope = sk_bind_rope(binder, rotary);
    if (!sk_bind_ok(binder))
        return;
    traits->attention =
        (sk_latent_attention){.heads = (size_t)shape->heads,
                              .latent_size = (size_t)sizes->latent,
                              .queries = sizes->query_rank ? SK_HEAD_QUERIES : SK_QUERIES,
                              .rope = rope,
                              .scale = (float)(sk_rope_sharpening(binder) / sqrt(shape->head_size)),
                              .sparse = sparse};
    traits->indexer = (sk_indexer){
        .heads = (size_t)sizes->index_heads, .rope = rope, .budget = sizes->index_budget};
    bind_pools(binder, traits);
}

void sk_prepare_latent_head(sk_binder *head, sk_latent_traits *traits) {
    traits->has_indexer = NULL;
    bind_pools(head, traits);
}

static void add_part(sk_projection *projection, sk_register output, sk_linear linear) {
    projection->outputs[projection->part_count] = output;
    projection->parts[projection->part_count++] = linear;
}

static void bind_queries(sk_binder *binder, const sk_latent_traits *traits, latent_block *self) {
    const sk_shape *shape = &binder->network->shape;
    int32_t rank = traits->sizes.query_rank, queries = shape->heads * shape->head_size;
    if (!rank) {
        add_part(
            &self->input, SK_QUERIES,
            sk_bind_linear(binder, MODULE "q_proj", SK_ROLE_QUERY, queries, shape->width, false));
        return;
    }
    add_part(
        &self->input, SK_QUERIES,
        sk_bind_linear(binder, MODULE "q_a_proj", SK_ROLE_QUERY, rank, shape->width, traits->bias));
    self->queries.input = SK_QUERIES;
    self->queries.norm = sk_bind_norm(binder, MODULE "q_a_layernorm", rank, inner_epsilon);
    add_part(&self->queries, SK_HEAD_QUERIES,
             sk_bind_linear(binder, MODULE "q_b_proj", SK_ROLE_QUERY, queries, rank, false));
}

/* Hugging Face keeps each head's key rows and then its value rows in one matrix. MLX splits that,
 * and transposes the keys'. */
static void bind_expansions(sk_binder *binder, const sk_latent_sizes *sizes,
                            sk_latent_attention *attention) {
    int32_t heads = binder->network->shape.heads, latent = sizes->latent;
    size_t key = (size_t)sizes->plain_key, value = (size_t)sizes->value;
    if (!sk_bind_peek(binder, MODULE "embed_q")) {
        const sk_matrix *both = sk_bind_matrix(binder, MODULE "kv_b_proj", SK_ROLE_EXPANSION,
                                               heads * (int32_t)(key + value), latent);
        attention->keys = (sk_expansion){both, 0, key + value, .size = key};
        attention->values = (sk_expansion){both, key, key + value, .size = value};
        return;
    }
    attention->keys = (sk_expansion){
        sk_bind_matrix(binder, MODULE "embed_q", SK_ROLE_EXPANSION, heads * latent, (int32_t)key),
        0, (size_t)latent, key, .transposed = true};
    attention->values =
        (sk_expansion){sk_bind_matrix(binder, MODULE "unembed_out", SK_ROLE_EXPANSION,
                                      heads * (int32_t)value, latent),
                       0, value, .size = value};
}

static void bind_indexer(sk_binder *binder, sk_latent_traits *traits, latent_block *self) {
    const sk_latent_sizes *sizes = &traits->sizes;
    int32_t width = binder->network->shape.width, size = sizes->index_size;
    self->indexer = traits->indexer;
    traits->indexer.keys.layer++;
    add_part(&self->input, SK_INDEX_KEYS,
             sk_bind_linear(binder, MODULE "indexer.wk", SK_ROLE_INDEX, size, width, false));
    add_part(&self->input, SK_INDEX_WEIGHTS,
             sk_bind_linear(binder, MODULE "indexer.weights_proj", SK_ROLE_INDEX,
                            sizes->index_heads, width, false));
    add_part(&self->queries, SK_INDEX_QUERIES,
             sk_bind_linear(binder, MODULE "indexer.wq_b", SK_ROLE_INDEX, sizes->index_heads * size,
                            sizes->query_rank, false));
    self->indexer.key_norm = sk_bind_norm(binder, MODULE "indexer.k_norm", size, inner_epsilon);
    self->indexer.key_bias =
        sk_bind_floats(binder, MODULE "indexer.k_norm.bias", 1, &(size_t){(size_t)size});
}

void sk_add_latent_attention(sk_binder *binder, sk_latent_traits *traits) {
    latent_block *self = sk_bind_block(binder, sizeof *self, run);
    if (!self)
        return;
    const sk_shape *shape = &binder->network->shape;
    const sk_latent_sizes *sizes = &traits->sizes;
    self->attention = traits->attention;
    traits->attention.entries.layer++;

    self->input.input = SK_RESIDUAL;
    self->input.norm = sk_bind_rms_norm(binder, "input_layernorm", shape->width);
    bind_queries(binder, traits, self);
    add_part(&self->input, SK_KEYS,
             sk_bind_linear(binder, MODULE "kv_a_proj_with_mqa", SK_ROLE_VALUE,
                            sizes->latent + sizes->rotary_key, shape->width, traits->bias));
    self->attention.latent_norm =
        sk_bind_norm(binder, MODULE "kv_a_layernorm", sizes->latent, inner_epsilon);
    bind_expansions(binder, sizes, &self->attention);
    if (has_indexer(traits, binder->layer))
        bind_indexer(binder, traits, self);
    self->output = sk_bind_output(binder, MODULE "o_proj", SK_ROLE_ATTENTION_OUTPUT,
                                  shape->heads * sizes->value, traits->bias, NULL);
}
