/* The stored form of a tokenizer. Packed models keep it, so a change of layout or meaning needs a
 * new version, and the old ones must still open. */
#ifndef SK_TEXT_TOKENIZER_IMAGE_H
#define SK_TEXT_TOKENIZER_IMAGE_H

#include "base/buffer.h"

#define SK_IMAGE_MAGIC "SAKERTOK"

enum {
    SK_IMAGE_VERSION = 1,
    SK_IMAGE_MAX_TOKENS = 1 << 22,
    SK_IMAGE_MAX_PROBES = 256, /* slots that a search for a spelling may visit */
};

enum {
    SK_TOKEN_IN_MODEL = 1, /* BPE may yield it */
    SK_TOKEN_ADDED = 2,    /* found in the text before BPE; the flags below are for these */
    SK_TOKEN_SPECIAL = 4,
    SK_TOKEN_NORMALIZED = 8,
    SK_TOKEN_SINGLE_WORD = 16,
    SK_TOKEN_LEFT_STRIP = 32,
    SK_TOKEN_RIGHT_STRIP = 64,
};

/* Starts the image. The arrays of sk_image follow in their order, unpadded and little-endian. */
typedef struct sk_image_header {
    char magic[8];
    uint32_t version;
    uint32_t token_count, slot_count, merge_count, spellings_size, pipeline_size;
} sk_image_header;

typedef struct sk_merge {
    uint32_t right, rank, result;
} sk_merge;

/* A view of an image. */
typedef struct sk_image {
    sk_image_header header;
    const uint32_t *spelling_starts; /* [token_count + 1], into spellings */
    const uint32_t *merge_starts;    /* [token_count + 1], into merges, by the left token */
    const uint32_t *slots;           /* [slot_count]: ids by sk_hash of spelling, probed linearly */
    const sk_merge *merges;          /* [merge_count], sorted by left token, then by right */
    const uint8_t *flags;            /* [token_count]; 0 for an unused id */
    const char *spellings;           /* [spellings_size] */
    const char *pipeline;            /* [pipeline_size]: see sk_image_source */
} sk_image;

/* Checks the sizes and both arrays of starts. The functions below check the rest as they read. */
saker_status sk_image_open(sk_bytes bytes, sk_image *image, saker_error *error);

static inline bool sk_image_has(const sk_image *image, saker_token token, unsigned flags) {
    return (uint32_t)token < image->header.token_count && (image->flags[token] & flags);
}

/* The token must be below the count. */
static inline sk_bytes sk_image_spelling(const sk_image *image, saker_token token) {
    const uint32_t *start = image->spelling_starts + token;
    return (sk_bytes){image->spellings + start[0], start[1] - start[0]};
}

/* The token with this spelling and any of `flags`, or -1. */
saker_token sk_image_find(const sk_image *image, sk_bytes spelling, unsigned flags);

/* The merge of two tokens, or NULL. */
const sk_merge *sk_image_merge(const sk_image *image, saker_token left, saker_token right);

typedef struct sk_token_source {
    sk_bytes spelling;
    uint8_t flags;
} sk_token_source;

typedef struct sk_merge_source {
    sk_bytes left, right;
    bool ties_with_previous; /* has its rank, so that the leftmost of them is made first */
} sk_merge_source;

/* A tokenizer apart from the kind of file that it came in. All is borrowed. */
typedef struct sk_image_source {
    const sk_token_source *vocabulary; /* [vocabulary_count], by id */
    /* [added_count]. Each takes the id of its spelling in the vocabulary, or else the next one. */
    const sk_token_source *added;
    const sk_merge_source *merges; /* [merge_count], by rank */
    size_t vocabulary_count, added_count, merge_count;
    sk_bytes pipeline; /* a tokenizer.json without its vocabulary, merges and added tokens */
} sk_image_source;

/* Replaces what `image` holds. Equal sources give equal bytes. */
saker_status sk_image_write(const sk_image_source *source, sk_buffer *image, saker_error *error);

#endif
