/* Byte-pair encoding of one word. */
#ifndef SK_TEXT_TOKENIZER_BPE_H
#define SK_TEXT_TOKENIZER_BPE_H

#include "base/json.h"
#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/image.h"
#include "text/tokenizer/text_span.h"
#include "text/tokenizer/tokenizer.h"

/* A token that the vocabulary lacks is -1. */
typedef struct sk_bpe {
    const sk_image *image;
    const bool *is_control; /* [token_count] */
    bool ignore_merges, fuse_unknown, names_unknown;
    saker_token unknown;
    saker_token bytes[256];                       /* for byte fallback */
    saker_token characters[SK_BYTE_ALPHABET_END]; /* saves a search for the commonest ones */
} sk_bpe;

/* Fails unless the pipeline's model is a kind of BPE that we run. */
saker_status sk_bpe_check(json_object *pipeline, saker_error *error);

/* Borrows `image` and `is_control`. */
saker_status sk_bpe_read(json_object *pipeline, const sk_image *image, const bool *is_control,
                         sk_bpe *bpe, saker_error *error);

/* One thread's memory for merging. Starts as {0}. */
typedef struct sk_bpe_scratch {
    struct sk_bpe_symbol *symbols;
    size_t symbol_count, symbol_capacity;
    uint64_t *queue; /* a binary heap of merges to try: rank, then position */
    size_t queue_count, queue_capacity;
} sk_bpe_scratch;

/* Appends to `tokens`. A word with a literal byte in it is encoded without control tokens. */
saker_status sk_bpe_encode(const sk_bpe *bpe, sk_bpe_scratch *scratch, sk_span word,
                           sk_token_list *tokens, saker_error *error);
void sk_bpe_scratch_free(sk_bpe_scratch *scratch);

#endif
