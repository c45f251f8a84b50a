#include "text/tokenizer/bpe.h"

#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

#define NONE UINT32_MAX

enum { MAX_WORD_SIZE = 1 << 30 };

/* A token in a list that shrinks as neighbours merge. */
typedef struct sk_bpe_symbol {
    saker_token token;
    uint32_t previous, next; /* or NONE */
    uint32_t rank;           /* of the merge with the next symbol, or NONE */
    saker_token merged;      /* what that merge gives */
} symbol;

static saker_status check_model(json_object *model, saker_error *error) {
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    const char *type = "BPE"; /* the oldest files name none */
    SK_TRY(sk_json_string(model, "type", &type, error));
    if (strcmp(type, "BPE") != 0)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "%.60s: not supported, only BPE is", type);
    for (size_t i = 0; i < 2; i++) {
        const char *affix = "";
        SK_TRY(sk_json_string(model, affixes[i], &affix, error));
        if (*affix)
            return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "\"%s\" is not supported", affixes[i]);
    }
    double dropout = 0;
    SK_TRY(sk_json_number(model, "dropout", &dropout, error));
    if (dropout != 0)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "\"dropout\" is not supported");
    return SAKER_OK;
}

saker_status sk_bpe_check(json_object *pipeline, saker_error *error) {
    json_object *model = sk_json_get(pipeline, "model");
    if (!json_object_is_type(model, json_type_object))
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"model\" must be an object");
    return sk_error_context(check_model(model, error), error, "model");
}

static saker_token find(const sk_bpe *bpe, const char *spelling, size_t size) {
    return sk_image_find(bpe->image, (sk_bytes){spelling, size}, SK_TOKEN_IN_MODEL);
}

saker_status sk_bpe_read(json_object *pipeline, const sk_image *image, const bool *is_control,
                         sk_bpe *bpe, saker_error *error) {
    SK_TRY(sk_bpe_check(pipeline, error));
    json_object *model = sk_json_get(pipeline, "model");
    const char *unknown = NULL;
    bool byte_fallback = false;
    *bpe = (sk_bpe){.image = image, .is_control = is_control};
    SK_TRY(sk_json_string(model, "unk_token", &unknown, error));
    SK_TRY(sk_json_bool(model, "fuse_unk", &bpe->fuse_unknown, error));
    SK_TRY(sk_json_bool(model, "byte_fallback", &byte_fallback, error));
    SK_TRY(sk_json_bool(model, "ignore_merges", &bpe->ignore_merges, error));
    bpe->names_unknown = unknown != NULL;
    bpe->unknown = unknown ? find(bpe, unknown, strlen(unknown)) : -1;

    char spelling[8];
    for (unsigned byte = 0; byte < 256; byte++) {
        size_t size = (size_t)snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        bpe->bytes[byte] = byte_fallback ? find(bpe, spelling, size) : -1;
    }
    for (int32_t character = 0; character < SK_BYTE_ALPHABET_END; character++) {
        size_t size = (size_t)utf8proc_encode_char(character, (uint8_t *)spelling);
        bpe->characters[character] = find(bpe, spelling, size);
    }
    return SAKER_OK;
}

/* The work on one word. */
typedef struct merger {
    const sk_bpe *bpe;
    sk_bpe_scratch *scratch;
    sk_span word;
    bool is_literal;
} merger;

static bool is_allowed(const merger *self, saker_token token) {
    return token >= 0 && !(self->is_literal && self->bpe->is_control[token]);
}

static void add_symbol(sk_bpe_scratch *scratch, saker_token token) {
    uint32_t position = (uint32_t)scratch->symbol_count++;
    scratch->symbols[position] = (symbol){token, position - 1, position + 1, NONE, -1};
}

static bool add_bytes(const merger *self, sk_span character) {
    const uint8_t *bytes = (const uint8_t *)character.data;
    for (size_t i = 0; i < character.size; i++)
        if (self->bpe->bytes[bytes[i]] < 0)
            return false;
    for (size_t i = 0; i < character.size; i++)
        add_symbol(self->scratch, self->bpe->bytes[bytes[i]]);
    return true;
}

/* As in Hugging Face, an unknown token waits for the next known character, even past fallback
 * bytes, and a character is dropped if the tokenizer has no way to write it. */
static saker_status add_characters(const merger *self, saker_error *error) {
    const sk_bpe *bpe = self->bpe;
    bool owes_unknown = false;
    for (size_t start = 0, end = 0; start < self->word.size; start = end) {
        int32_t code = sk_span_next(self->word, &end);
        sk_span character = sk_span_slice(self->word, start, end);
        saker_token token = code < SK_BYTE_ALPHABET_END ? bpe->characters[code]
                                                        : find(bpe, character.data, character.size);
        if (is_allowed(self, token)) {
            if (owes_unknown)
                add_symbol(self->scratch, bpe->unknown);
            add_symbol(self->scratch, token);
            owes_unknown = false;
        } else if (add_bytes(self, character)) {
            continue;
        } else if (bpe->unknown >= 0) {
            if (owes_unknown && !bpe->fuse_unknown)
                add_symbol(self->scratch, bpe->unknown);
            owes_unknown = true;
        } else if (token >= 0 || bpe->names_unknown) {
            return sk_fail(error, SAKER_ERROR_FORMAT,
                           "the tokenizer has no plain token for \"%.*s\", nor an unknown token",
                           SK_QUOTED(character));
        }
    }
    if (owes_unknown)
        add_symbol(self->scratch, bpe->unknown);
    return SAKER_OK;
}

static void queue_push(sk_bpe_scratch *scratch, uint64_t entry) {
    uint64_t *queue = scratch->queue;
    size_t hole = scratch->queue_count++;
    for (; hole && queue[(hole - 1) / 2] > entry; hole = (hole - 1) / 2)
        queue[hole] = queue[(hole - 1) / 2];
    queue[hole] = entry;
}

static uint64_t queue_pop(sk_bpe_scratch *scratch) {
    uint64_t *queue = scratch->queue;
    size_t count = --scratch->queue_count, hole = 0;
    uint64_t least = queue[0], last = queue[count];
    for (size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
        child += queue[child + 1] < queue[child];
        if (last <= queue[child])
            break;
        queue[hole] = queue[child];
    }
    queue[hole] = last;
    return least;
}

/* Looks up the merge of a symbol with the next. What was queued for it before goes stale. */
static void consider(const merger *self, uint32_t position) {
    symbol *symbols = self->scratch->symbols, *left = &symbols[position];
    const sk_merge *merge = left->next == NONE ? NULL
                                               : sk_image_merge(self->bpe->image, left->token,
                                                                symbols[left->next].token);
    left->rank = NONE;
    if (merge && merge->rank != NONE && is_allowed(self, (saker_token)merge->result)) {
        left->rank = merge->rank;
        left->merged = (saker_token)merge->result;
        queue_push(self->scratch, (uint64_t)merge->rank << 32 | position);
    }
}

static void merge_symbols(const merger *self) {
    sk_bpe_scratch *scratch = self->scratch;
    symbol *symbols = scratch->symbols;
    symbols[scratch->symbol_count - 1].next = NONE;
    for (uint32_t position = 0; position < scratch->symbol_count; position++)
        consider(self, position);
    while (scratch->queue_count) {
        uint64_t entry = queue_pop(scratch);
        uint32_t position = (uint32_t)entry;
        symbol *left = &symbols[position];
        if (left->rank != entry >> 32)
            continue;
        symbol *right = &symbols[left->next];
        right->rank = NONE;
        left->token = left->merged;
        left->next = right->next;
        if (left->next != NONE)
            symbols[left->next].previous = position;
        consider(self, position);
        if (left->previous != NONE)
            consider(self, left->previous);
    }
}

saker_status sk_bpe_encode(const sk_bpe *bpe, sk_bpe_scratch *scratch, sk_span word,
                           sk_token_list *tokens, saker_error *error) {
    if (word.size > MAX_WORD_SIZE)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a word is limited to 1 GiB");
    merger self = {bpe, scratch, word, sk_span_has_literal(word)};
    saker_token whole = bpe->ignore_merges ? find(bpe, word.data, word.size) : -1;
    if (is_allowed(&self, whole))
        return sk_token_list_add(tokens, whole, error);

    /* Each merge takes one entry from the queue and adds at most two. */
    if (!SK_RESERVE(scratch->symbols, scratch->symbol_capacity, word.size) ||
        !SK_RESERVE(scratch->queue, scratch->queue_capacity, 2 * word.size))
        return sk_fail_memory(error);
    scratch->symbol_count = 0;
    SK_TRY(add_characters(&self, error));
    if (!scratch->symbol_count)
        return SAKER_OK;
    merge_symbols(&self);
    for (uint32_t position = 0; position != NONE; position = scratch->symbols[position].next)
        SK_TRY(sk_token_list_add(tokens, scratch->symbols[position].token, error));
    return SAKER_OK;
}

void sk_bpe_scratch_free(sk_bpe_scratch *scratch) {
    free(scratch->symbols);
    free(scratch->queue);
}
