#include "text/tokenizer/added_tokens.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/utf8.h"
#include "text/tokenizer/control.h"

enum { MAX_ADDED_SIZE = 1024 }; /* bounds the work at each byte of a text */

typedef struct sk_added_token {
    sk_bytes text;
    size_t prepended; /* leading bytes that are the normalizer's, and may match literal text */
    saker_token id;
    uint8_t flags;
} added_token;

static int compare_tokens(const void *first, const void *second) {
    const added_token *a = first, *b = second;
    int order = memcmp(a->text.data, b->text.data, SK_MIN(a->text.size, b->text.size));
    if (order)
        return order;
    if (a->text.size != b->text.size)
        return a->text.size < b->text.size ? -1 : 1;
    return a->id - b->id;
}

static saker_status normalize_token(const sk_normalizer *normalizer, sk_normalizer_scratch *scratch,
                                    sk_arena *arena, added_token *token, saker_error *error) {
    uint8_t marks[MAX_ADDED_SIZE];
    memset(marks, SK_MARK_LITERAL, token->text.size);
    sk_span text = {token->text.data, marks, token->text.size};
    SK_TRY(sk_normalize(normalizer, scratch, &text, error));
    while (token->prepended + 1 < text.size && !text.marks[token->prepended])
        token->prepended++;
    token->text = (sk_bytes){sk_arena_copy(arena, text.data, text.size), text.size};
    return token->text.data ? SAKER_OK : sk_fail_memory(error);
}

static saker_status add_token(sk_added_tokens *added, const sk_normalizer *normalizer,
                              sk_normalizer_scratch *scratch, added_token token,
                              saker_error *error) {
    static const char word_character[] = "[" SK_REGEX_RUST_WORD "]";
    if (token.text.size > MAX_ADDED_SIZE)
        return sk_fail(error, SAKER_ERROR_LIMIT, "its text is limited to %d bytes", MAX_ADDED_SIZE);
    SK_TRY(sk_utf8_check(token.text.data, token.text.size, error));
    sk_added_set *set = token.flags & SK_TOKEN_NORMALIZED ? &added->normalized : &added->raw;
    if (token.flags & SK_TOKEN_NORMALIZED)
        SK_TRY(normalize_token(normalizer, scratch, &added->arena, &token, error));
    if (!token.text.size)
        return SAKER_OK;
    if ((token.flags & SK_TOKEN_SINGLE_WORD) && !added->word_character.code)
        SK_TRY(sk_regex_compile((sk_bytes){word_character, sizeof word_character - 1}, false,
                                &added->word_character, error));
    if (!SK_RESERVE(set->tokens, set->capacity, set->count + 1))
        return sk_fail_memory(error);
    set->tokens[set->count++] = token;
    set->first_bytes[(uint8_t)token.text.data[0]] = true;
    return SAKER_OK;
}

static void sort_set(sk_added_set *set) {
    if (set->count)
        qsort(set->tokens, set->count, sizeof *set->tokens, compare_tokens);
}

saker_status sk_added_tokens_read(const sk_image *image, const sk_normalizer *normalizer,
                                  sk_added_tokens *added, saker_error *error) {
    saker_token count = (saker_token)image->header.token_count;
    added->is_control = sk_arena_alloc(&added->arena, (size_t)count + 1, sizeof(bool));
    if (!added->is_control)
        return sk_fail_memory(error);
    sk_normalizer_scratch scratch = {0};
    saker_status status = SAKER_OK;
    for (saker_token id = 0; id < count && status == SAKER_OK; id++) {
        if (!sk_image_has(image, id, SK_TOKEN_ADDED))
            continue;
        added->is_control[id] = sk_is_control_token(image, id);
        added_token token = {sk_image_spelling(image, id), 0, id, image->flags[id]};
        status = sk_error_context(add_token(added, normalizer, &scratch, token, error), error,
                                  "added token %d", id);
    }
    sk_normalizer_scratch_free(&scratch);
    SK_TRY(status);

    size_t size = added->normalized.count * sizeof(added_token);
    if (size) {
        added->normalized_by_id = sk_arena_alloc(&added->arena, 1, size);
        if (!added->normalized_by_id)
            return sk_fail_memory(error);
        memcpy(added->normalized_by_id, added->normalized.tokens, size);
    }
    sort_set(&added->raw);
    sort_set(&added->normalized);
    return SAKER_OK;
}

static int compare_id(const void *id, const void *token) {
    return *(const saker_token *)id - ((const added_token *)token)->id;
}

sk_bytes sk_added_spelling(const sk_added_tokens *added, const sk_image *image, saker_token token) {
    const added_token *found = NULL;
    if (added->normalized.count && sk_image_has(image, token, SK_TOKEN_NORMALIZED))
        found = bsearch(&token, added->normalized_by_id, added->normalized.count, sizeof *found,
                        compare_id);
    return found ? found->text : sk_image_spelling(image, token);
}

void sk_added_tokens_free(sk_added_tokens *added) {
    free(added->raw.tokens);
    free(added->normalized.tokens);
    sk_regex_free(&added->word_character);
    sk_arena_free(&added->arena);
}

/* The first token of [low, high) whose byte at `depth` is at least `byte`. */
static const added_token *lower_bound(const added_token *low, const added_token *high, size_t depth,
                                      int byte) {
    while (low < high) {
        const added_token *middle = low + (high - low) / 2;
        if ((uint8_t)middle->text.data[depth] < byte)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_allowed(const sk_added_scan *scan, const added_token *token, sk_span text) {
    return !scan->added->is_control[token->id] ||
           !sk_span_has_literal(sk_span_slice(text, token->prepended, token->text.size));
}

/* Narrows the sorted tokens byte by byte, as a walk down a trie would. */
static const added_token *longest_prefix(const sk_added_scan *scan, sk_span text) {
    const added_token *low = scan->set->tokens, *high = low + scan->set->count, *longest = NULL;
    for (size_t depth = 0; depth < text.size && low < high; depth++) {
        int byte = (uint8_t)text.data[depth];
        low = lower_bound(low, high, depth, byte);
        high = lower_bound(low, high, depth, byte + 1);
        for (; low < high && low->text.size == depth + 1; low++)
            if ((!longest || longest->text.size <= depth) && is_allowed(scan, low, text))
                longest = low;
    }
    return longest;
}

/* Sets `*found` if the character at `offset` is part of a word. */
static saker_status note_word_at(const sk_added_scan *scan, size_t offset, bool *found,
                                 saker_error *error) {
    sk_bytes character = {scan->text.data + offset, sk_utf8_width(scan->text.data[offset])};
    sk_match match = {0};
    SK_TRY(sk_regex_next(&scan->added->word_character, scan->matcher, character, &match, error));
    *found |= match.found;
    return SAKER_OK;
}

saker_status sk_added_next(sk_added_scan *scan, sk_span *before, saker_token *token,
                           saker_error *error) {
    sk_span text = scan->text;
    while (scan->set->count && scan->searched < text.size) {
        size_t start = scan->searched++;
        if (!scan->set->first_bytes[(uint8_t)text.data[start]])
            continue;
        const added_token *found = longest_prefix(scan, sk_span_slice(text, start, text.size));
        if (!found)
            continue;
        size_t end = scan->searched = start + found->text.size;

        bool touches_word = false;
        if ((found->flags & SK_TOKEN_SINGLE_WORD) && start)
            SK_TRY(note_word_at(scan, sk_span_previous(text, start), &touches_word, error));
        if ((found->flags & SK_TOKEN_SINGLE_WORD) && end < text.size)
            SK_TRY(note_word_at(scan, end, &touches_word, error));
        if (touches_word)
            continue;

        /* The search goes on inside stripped space, so a token can start before the last ended. */
        *before = sk_span_slice(text, SK_MIN(scan->consumed, start), start);
        if (found->flags & SK_TOKEN_RIGHT_STRIP)
            end = scan->space_end = sk_span_skip_space(text, SK_MAX(end, scan->space_end));
        if (found->flags & SK_TOKEN_LEFT_STRIP) {
            if (end <= scan->consumed)
                continue;
            before->size = sk_span_skip_space_back(*before, before->size);
        }
        scan->consumed = end;
        *token = found->id;
        return SAKER_OK;
    }
    *before = sk_span_slice(text, scan->consumed, text.size);
    *token = -1;
    return SAKER_OK;
}
