#include "decode/ngram.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/number.h"

enum { LEAST_BUCKETS = 256, MAX_CANDIDATES = 64 };

void sk_ngram_free(sk_ngram_index *index) {
    free(index->latest);
    free(index->earlier);
    *index = (sk_ngram_index){.length = index->length};
}

static uint32_t *bucket_of(const sk_ngram_index *index, const saker_token *tokens, size_t place) {
    uint64_t hash = sk_hash(0, tokens + place - index->length, index->length * sizeof *tokens);
    return &index->latest[hash & (index->bucket_count - 1)];
}

/* Empties the index, and gives it a bucket for each place up to `count`. */
static saker_status enlarge(sk_ngram_index *index, size_t count, saker_error *error) {
    size_t buckets = LEAST_BUCKETS;
    while (buckets <= count)
        buckets *= 2;
    sk_ngram_free(index);
    index->latest = calloc(buckets, sizeof *index->latest);
    index->earlier = calloc(buckets, sizeof *index->earlier);
    if (!index->latest || !index->earlier)
        return sk_fail_memory(error);
    index->bucket_count = buckets;
    return SAKER_OK;
}

saker_status sk_ngram_add(sk_ngram_index *index, saker_token_span tokens, saker_error *error) {
    if (tokens.count >= index->bucket_count)
        SK_TRY(enlarge(index, tokens.count, error));
    for (size_t place = SK_MAX(index->indexed + 1, index->length); place <= tokens.count; place++) {
        uint32_t *latest = bucket_of(index, tokens.tokens, place);
        index->earlier[place] = *latest;
        *latest = (uint32_t)place;
    }
    index->indexed = tokens.count;
    return SAKER_OK;
}

static size_t matching_length(saker_token_span tokens, size_t place) {
    size_t length = 0, most = SK_MIN(place, (size_t)SAKER_MAX_NGRAM);
    while (length < most &&
           tokens.tokens[place - 1 - length] == tokens.tokens[tokens.count - 1 - length])
        length++;
    return length;
}

sk_ngram_match sk_ngram_find(const sk_ngram_index *index, saker_token_span tokens) {
    sk_ngram_match best = {0};
    if (index->indexed < index->length)
        return best;
    size_t place = *bucket_of(index, tokens.tokens, tokens.count);
    for (int tried = 0; place && tried < MAX_CANDIDATES; tried++, place = index->earlier[place]) {
        size_t length = place < tokens.count ? matching_length(tokens, place) : 0;
        if (length >= index->length && length > best.length)
            best = (sk_ngram_match){place, length};
    }
    return best;
}
