#include "text/tokenizer/image.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/hash.h"
#include "base/number.h"
#include "text/tokenizer/text_span.h"

#define EMPTY_SLOT UINT32_MAX

typedef struct keyed_merge {
    uint32_t left;
    sk_merge merge;
} keyed_merge;

typedef struct writer {
    sk_image_header header;
    sk_token_source *tokens; /* [token_count], with room for every added token */
    uint32_t *slots;         /* [slot_count] */
    keyed_merge *merges;     /* [merge_count] */
    sk_buffer joined;        /* the two sides of a merge */
    sk_arena arena;
    saker_error *error;
} writer;

/* Finds the slot that holds `spelling`, or the empty one where it belongs. */
static saker_status find_slot(writer *self, sk_bytes spelling, uint32_t **slot) {
    uint64_t hash = sk_hash(0, spelling.data, spelling.size);
    for (unsigned probe = 0; probe < SK_IMAGE_MAX_PROBES; probe++) {
        *slot = &self->slots[(hash + probe) & (self->header.slot_count - 1)];
        if (**slot == EMPTY_SLOT || sk_same_text(self->tokens[**slot].spelling, spelling))
            return SAKER_OK;
    }
    return sk_fail(self->error, SAKER_ERROR_LIMIT, "over %d tokens have colliding hashes",
                   SK_IMAGE_MAX_PROBES);
}

static saker_status place_tokens(writer *self, const sk_image_source *source) {
    /* Hugging Face numbers new tokens from the size of the vocabulary, whatever gaps it has. */
    uint32_t next = 0, *slot;
    for (uint32_t id = 0; id < source->vocabulary_count; id++) {
        const sk_token_source *token = &source->vocabulary[id];
        if (!token->flags)
            continue;
        SK_TRY(find_slot(self, token->spelling, &slot));
        self->tokens[id] = *token;
        *slot = id;
        next++;
    }
    self->header.token_count = (uint32_t)source->vocabulary_count;
    for (size_t i = 0; i < source->added_count; i++) {
        const sk_token_source *added = &source->added[i];
        SK_TRY(find_slot(self, added->spelling, &slot));
        if (*slot == EMPTY_SLOT && self->tokens[next].flags)
            return sk_fail(self->error, SAKER_ERROR_FORMAT,
                           "the added token \"%.*s\" would take the id %u, which is in use",
                           SK_QUOTED(added->spelling), next);
        if (*slot == EMPTY_SLOT)
            *slot = next++;
        sk_token_source *token = &self->tokens[*slot];
        token->spelling = added->spelling;
        token->flags = (token->flags & (SK_TOKEN_IN_MODEL | SK_TOKEN_SPECIAL)) | added->flags;
        self->header.token_count = SK_MAX(self->header.token_count, next);
    }
    return SAKER_OK;
}

static saker_status merged_token(writer *self, sk_bytes spelling, uint32_t *token) {
    uint32_t *slot;
    SK_TRY(find_slot(self, spelling, &slot));
    if (*slot == EMPTY_SLOT || !(self->tokens[*slot].flags & SK_TOKEN_IN_MODEL))
        return sk_fail(self->error, SAKER_ERROR_FORMAT,
                       "a merge needs \"%.*s\", which the vocabulary lacks", SK_QUOTED(spelling));
    *token = *slot;
    return SAKER_OK;
}

static int compare_merges(const void *first, const void *second) {
    const keyed_merge *a = first, *b = second;
    if (a->left != b->left)
        return a->left < b->left ? -1 : 1;
    if (a->merge.right != b->merge.right)
        return a->merge.right < b->merge.right ? -1 : 1;
    return (a->merge.rank > b->merge.rank) - (a->merge.rank < b->merge.rank);
}

static saker_status place_merges(writer *self, const sk_image_source *source) {
    for (uint32_t rank = 0; rank < source->merge_count; rank++) {
        const sk_merge_source *sides = &source->merges[rank];
        keyed_merge *keyed = &self->merges[rank];
        keyed->merge.rank = rank && sides->ties_with_previous ? keyed[-1].merge.rank : rank;
        sk_buffer_truncate(&self->joined, 0);
        sk_buffer_append(&self->joined, sides->left.data, sides->left.size);
        sk_buffer_append(&self->joined, sides->right.data, sides->right.size);
        SK_TRY(sk_buffer_status(&self->joined, self->error));
        SK_TRY(merged_token(self, sides->left, &keyed->left));
        SK_TRY(merged_token(self, sides->right, &keyed->merge.right));
        SK_TRY(merged_token(self, (sk_bytes){self->joined.data, self->joined.size},
                            &keyed->merge.result));
    }
    qsort(self->merges, source->merge_count, sizeof *self->merges, compare_merges);

    /* A pair that is listed twice keeps its later rank. */
    for (size_t i = 0; i < source->merge_count; i++) {
        const keyed_merge *keyed = &self->merges[i];
        if (i + 1 == source->merge_count || keyed[1].left != keyed->left ||
            keyed[1].merge.right != keyed->merge.right)
            self->merges[self->header.merge_count++] = *keyed;
    }
    return SAKER_OK;
}

static saker_status emit(writer *self, sk_bytes pipeline, sk_buffer *image) {
    sk_image_header *header = &self->header;
    size_t spellings_size = 0;
    for (uint32_t id = 0; id < header->token_count; id++)
        spellings_size += self->tokens[id].spelling.size;
    if (spellings_size + pipeline.size > INT32_MAX)
        return sk_fail(self->error, SAKER_ERROR_LIMIT, "a tokenizer is limited to 2 GiB of text");
    header->spellings_size = (uint32_t)spellings_size;
    header->pipeline_size = (uint32_t)pipeline.size;

    sk_buffer_truncate(image, 0);
    sk_buffer_append(image, header, sizeof *header);
    for (uint32_t id = 0, start = 0; id <= header->token_count; id++) {
        start += id ? (uint32_t)self->tokens[id - 1].spelling.size : 0;
        sk_buffer_append(image, &start, sizeof start);
    }
    for (uint32_t id = 0, start = 0; id <= header->token_count; id++) {
        while (start < header->merge_count && self->merges[start].left < id)
            start++;
        sk_buffer_append(image, &start, sizeof start);
    }
    sk_buffer_append(image, self->slots, header->slot_count * sizeof *self->slots);
    for (uint32_t i = 0; i < header->merge_count; i++)
        sk_buffer_append(image, &self->merges[i].merge, sizeof(sk_merge));
    for (uint32_t id = 0; id < header->token_count; id++)
        sk_buffer_append(image, &self->tokens[id].flags, 1);
    for (uint32_t id = 0; id < header->token_count; id++)
        sk_buffer_append(image, self->tokens[id].spelling.data, self->tokens[id].spelling.size);
    sk_buffer_append(image, pipeline.data, pipeline.size);
    return sk_buffer_status(image, self->error);
}

static saker_status write_image(writer *self, const sk_image_source *source, sk_buffer *image) {
    size_t most_tokens = source->vocabulary_count + source->added_count;
    if (most_tokens > SK_IMAGE_MAX_TOKENS || source->merge_count > INT32_MAX)
        return sk_fail(self->error, SAKER_ERROR_LIMIT,
                       "a tokenizer is limited to %d tokens and %d merges", SK_IMAGE_MAX_TOKENS,
                       INT32_MAX);
    memcpy(self->header.magic, SK_IMAGE_MAGIC, sizeof self->header.magic);
    self->header.version = SK_IMAGE_VERSION;
    self->header.slot_count = 1;
    while (self->header.slot_count <= 2 * most_tokens)
        self->header.slot_count *= 2;

    self->tokens = sk_arena_alloc(&self->arena, most_tokens + 1, sizeof *self->tokens);
    self->slots = sk_arena_alloc(&self->arena, self->header.slot_count, sizeof *self->slots);
    self->merges = sk_arena_alloc(&self->arena, source->merge_count + 1, sizeof *self->merges);
    if (!self->tokens || !self->slots || !self->merges)
        return sk_fail_memory(self->error);
    for (uint32_t i = 0; i < self->header.slot_count; i++)
        self->slots[i] = EMPTY_SLOT;

    SK_TRY(place_tokens(self, source));
    SK_TRY(place_merges(self, source));
    return emit(self, source->pipeline, image);
}

saker_status sk_image_write(const sk_image_source *source, sk_buffer *image, saker_error *error) {
    writer self = {.error = error};
    saker_status status = write_image(&self, source, image);
    sk_buffer_free(&self.joined);
    sk_arena_free(&self.arena);
    return status;
}
