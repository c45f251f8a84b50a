/* The vocabulary by its bytes, for finding at once all tokens that a grammar allows. It holds the
 * plain tokens: those that are no control tokens and stand for at least one byte. */
#ifndef SK_TEXT_TOKENIZER_TOKEN_INDEX_H
#define SK_TEXT_TOKENIZER_TOKEN_INDEX_H

#include "text/tokenizer/tokenizer.h"

/* Characters fall into 128 kinds. An ASCII character is its own kind, except that the first three
 * give up their numbers. */
enum {
    SK_KIND_ODD = 0,        /* those three, bytes that are not UTF-8, and any of a long token */
    SK_KIND_WIDE_SPACE = 1, /* beyond ASCII: one of sk_wide_spaces */
    SK_KIND_WIDE = 2,       /* beyond ASCII: any other, or the unfinished one that ends a token */
    SK_KIND_FIRST_ASCII = 3,
    SK_KIND_COUNT = 128,
    SK_LONG_TOKEN = 64, /* characters; a token with an odd one counts as this long */
};

typedef struct sk_kinds {
    uint64_t bits[2];
} sk_kinds;

typedef struct sk_range {
    uint32_t low, high; /* code points, both included */
} sk_range;

/* What \s matches beyond ASCII, in order. */
extern const sk_range sk_wide_spaces[8];

typedef struct sk_trie_node {
    /* Of the tokens at and below the node: their ASCII from its byte on, and all else in them. */
    sk_kinds kinds;
    uint32_t children;   /* the first of them; they lie side by side, by byte */
    uint32_t start, end; /* in `sorted`: the node's own tokens, then those below it */
    uint16_t child_count;
    uint8_t byte;
    uint8_t longest; /* characters of the longest of those tokens, up to SK_LONG_TOKEN */
} sk_trie_node;

/* A set of tokens is `words` words, with one bit for each id. */
typedef struct sk_token_index {
    int32_t token_count;
    size_t words;
    sk_buffer bytes;
    uint32_t *byte_starts; /* [token_count + 1], into bytes */
    saker_token *sorted;   /* the plain tokens, by their bytes */
    sk_trie_node *nodes;   /* [node_count], the root first */
    size_t node_count, node_capacity;
    uint64_t *containing; /* [SK_KIND_COUNT] sets: the tokens with a character of that kind */
    uint64_t *within;     /* [SK_LONG_TOKEN] sets: the tokens of at most that many characters */
} sk_token_index;

/* Borrows the tokenizer's index, which the first call builds. Safe from several threads. */
saker_status sk_tokenizer_index(const sk_tokenizer *tokenizer, const sk_token_index **index,
                                saker_error *error);
void sk_token_index_free(sk_token_index *index);

/* What a token stands for in the middle of a text. Empty unless it is a plain one. */
static inline sk_bytes sk_token_bytes(const sk_token_index *index, saker_token token) {
    if (token < 0 || token >= index->token_count)
        return (sk_bytes){"", 0};
    const uint32_t *start = index->byte_starts + token;
    return (sk_bytes){index->bytes.data + start[0], start[1] - start[0]};
}

/* The node that `bytes` lead to, or NULL if no token starts with them. */
const sk_trie_node *sk_trie_find(const sk_token_index *index, sk_bytes bytes);

#endif
