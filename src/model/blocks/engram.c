/* Engram: a memory of n-grams. Hashes of the last few tokens pick rows of a large table, which give
 * a key and a value. The value is added as far as the key agrees with the residual. */
#include "base/file.h"
#include "base/twister.h"
#include "model/blocks/blocks.h"

enum { MAX_HEADS = 64, MAX_ROWS_A_HEAD = 1 << 26, FIRST_SEED = 1000 };

typedef struct engram_block {
    sk_block block;
    sk_ngram_table table;
    sk_projection keys_and_values;
    sk_norm norm;
} engram_block;

static saker_status run(const sk_block *block, const sk_pass *pass) {
    const engram_block *self = (const engram_block *)block;
    sk_backend *backend = pass->backend;
    SK_TRY(backend->ops->look_up(backend, &self->table, pass->error));
    SK_TRY(backend->ops->project(backend, &self->keys_and_values, pass->error));
    return backend->ops->recall(backend, &self->norm, pass->error);
}

void sk_prepare_engram(sk_binder *binder, sk_engram_traits *traits) {
    const sk_shape *shape = &binder->network->shape;
    traits->layer_count = sk_config_list(binder, "engram_layers", 0, shape->layers - 1,
                                         traits->layers, 0, SK_COUNT(traits->layers));
    if (!traits->layer_count)
        return;
    traits->orders[0] = 2;
    traits->orders[1] = 3;
    traits->order_count = sk_config_list(binder, "engram_orders", 1, SK_MAX_NGRAM, traits->orders,
                                         2, SK_COUNT(traits->orders));
    if (!traits->order_count)
        sk_config_fail(binder, SAKER_ERROR_FORMAT, "\"engram_orders\" must not be empty");
    traits->heads = sk_config_count(binder, "engram_heads", 8, MAX_HEADS);
    traits->head_size = sk_config_count(binder, "engram_head_dim", 64, SK_MAX_HEAD_SIZE);
    traits->least_rows = sk_config_count(binder, "engram_rows_per_head", 262144, MAX_ROWS_A_HEAD);
    traits->classes = sk_bind_ids(binder, "cid_map", shape->vocabulary);
}

static size_t prime_above(size_t number) {
    number++;
    for (size_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) {
            number++;
            divisor = 1;
        }
    return number;
}

/* An odd number, drawn as PyTorch draws 2 x randint(1, 2^30) + 1. */
static uint32_t draw_multiplier(sk_twister *random) {
    uint64_t high = sk_twister_next(random), low = sk_twister_next(random);
    return 2 * (1 + (uint32_t)((high << 32 | low) % ((1 << 30) - 1))) + 1;
}

/* Checkpoints do not hold the hashes: the layer's number seeds them. Returns the table's rows. */
static size_t make_hashes(const sk_engram_traits *traits, int32_t layer, sk_ngram_hash *hashes) {
    sk_twister random;
    sk_twister_seed(&random, FIRST_SEED + (uint32_t)layer);
    int32_t longest = 0;
    for (size_t i = 0; i < traits->order_count; i++)
        longest = SK_MAX(longest, traits->orders[i]);
    size_t prime = (size_t)traits->least_rows, rows = 0;
    for (size_t i = 0; i < traits->order_count * (size_t)traits->heads; i++) {
        prime = prime_above(prime);
        hashes[i] = (sk_ngram_hash){.first_row = rows, .rows = prime};
        rows += prime;
        for (int32_t k = 0; k < longest; k++) {
            uint32_t multiplier = draw_multiplier(&random);
            hashes[i].multipliers[k] =
                k < traits->orders[i / (size_t)traits->heads] ? multiplier : 0;
        }
    }
    return rows;
}

static sk_ngram_table bind_table(sk_binder *binder, const sk_engram_traits *traits) {
    size_t count = traits->order_count * (size_t)traits->heads;
    sk_ngram_hash *hashes = sk_bind_memory(binder, count, sizeof *hashes);
    size_t rows = hashes ? make_hashes(traits, binder->layer, hashes) : 0;
    if (rows > INT32_MAX)
        sk_config_fail(binder, SAKER_ERROR_LIMIT,
                       "\"engram_rows_per_head\" makes a table of more than %d rows", INT32_MAX);
    const sk_matrix *matrix =
        sk_bind_matrix(binder, "engram.table", SK_ROLE_TABLE, (int32_t)rows, traits->head_size);
    if (sk_bind_ok(binder))
        sk_file_expect_random(matrix->data, sk_matrix_bytes(matrix));
    return (sk_ngram_table){matrix, traits->classes, hashes, count};
}

void sk_add_engram(sk_binder *binder, const sk_engram_traits *traits) {
    bool listed = false;
    for (size_t i = 0; i < traits->layer_count; i++)
        listed |= traits->layers[i] == binder->layer;
    engram_block *self = listed ? sk_bind_block(binder, sizeof *self, run) : NULL;
    if (!self)
        return;
    self->norm = traits->norm;
    self->table = bind_table(binder, traits);
    int32_t width = binder->network->shape.width;
    int32_t inputs = (int32_t)self->table.hash_count * traits->head_size;
    self->keys_and_values =
        (sk_projection){.input = SK_INNER, .part_count = 2, .outputs = {SK_KEYS, SK_VALUES}};
    sk_linear *parts = self->keys_and_values.parts;
    parts[0].matrix = sk_bind_matrix(binder, "engram.w_k", SK_ROLE_KEY, width, inputs);
    parts[1].matrix = sk_bind_matrix(binder, "engram.w_v", SK_ROLE_UP, width, inputs);
}
