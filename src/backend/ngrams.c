#include "backend/ngrams.h"

#include "base/file.h"

/* From the row's own token backwards: through its transient ancestors, then its sequence. */
static void find_classes(const sk_batch *batch, const sk_batch_row *row, const uint32_t *classes,
                         uint64_t recent[SK_MAX_NGRAM]) {
    const saker_token *history = row->history;
    int32_t position = row->position;
    for (size_t k = 0; k < SK_MAX_NGRAM; k++, position--) {
        recent[k] = classes[row ? row->request.token : position >= 0 ? history[position] : 0];
        row =
            row && row->transient_parent != SK_NO_ROW ? &batch->rows[row->transient_parent] : NULL;
    }
}

static const void *pick(const sk_ngram_table *table, size_t index,
                        const uint64_t recent[SK_MAX_NGRAM]) {
    const sk_ngram_hash *hash = &table->hashes[index];
    const sk_matrix *matrix = table->matrix;
    uint64_t mixed = 0;
    for (size_t k = 0; k < SK_MAX_NGRAM; k++)
        mixed ^= recent[k] * hash->multipliers[k];
    size_t picked = hash->first_row + mixed % hash->rows;
    return (const char *)matrix->data + picked * matrix->columns * sk_type_size(matrix->type);
}

/* All of a token's rows are requested before the first is read, so that those which are still on
 * the disk cost one wait. */
void sk_read_ngrams(const sk_ngram_table *table, const sk_batch *batch, const sk_batch_row *row,
                    float *out) {
    size_t columns = table->matrix->columns;
    sk_type type = table->matrix->type;
    uint64_t recent[SK_MAX_NGRAM];
    find_classes(batch, row, table->classes, recent);
    for (size_t i = 0; i < table->hash_count; i++)
        sk_file_request(pick(table, i, recent), columns * sk_type_size(type));
    for (size_t i = 0; i < table->hash_count; i++)
        sk_read_floats(out + i * columns, pick(table, i, recent), type, 0, columns);
}
