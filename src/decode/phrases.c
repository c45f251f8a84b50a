#include "decode/phrases.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/utf8.h"
#include "decode/checks.h"
#include "text/tokenizer/unicode_form.h"

enum {
    ROOT = 0, /* which is nobody's child, so it also stands for "none" */
    MAX_FOLDED_CHARACTERS = 3,
};

/* A prefix of some phrase. */
typedef struct node {
    uint32_t child, sibling;
    uint32_t fallback; /* its longest proper suffix that is a node */
    uint16_t length;
    uint16_t phrase_length; /* of the longest phrase that it ends with; 0: none */
    uint8_t byte;           /* its last */
} node;

struct sk_phrases {
    node *nodes; /* [count] */
    size_t count, capacity;
};

typedef struct folded {
    uint8_t bytes[4 * MAX_FOLDED_CHARACTERS];
    size_t size;
} folded;

/* Takes the first character off `text`, and applies Unicode's full case folding to it. */
static folded fold_next(sk_bytes *text) {
    const uint8_t *start = (const uint8_t *)text->data;
    size_t width = sk_utf8_width(*text->data);
    *text = (sk_bytes){text->data + width, text->size - width};
    if (width == 1)
        return (folded){{*start >= 'A' && *start <= 'Z' ? *start - 'A' + 'a' : *start}, 1};

    utf8proc_int32_t character, parts[MAX_FOLDED_CHARACTERS];
    utf8proc_iterate(start, (utf8proc_ssize_t)width, &character);
    utf8proc_ssize_t count =
        utf8proc_decompose_char(character, parts, MAX_FOLDED_CHARACTERS, UTF8PROC_CASEFOLD, NULL);
    folded result = {0};
    for (utf8proc_ssize_t i = 0; i < count && i < MAX_FOLDED_CHARACTERS; i++)
        result.size += (size_t)utf8proc_encode_char(parts[i], result.bytes + result.size);
    return result;
}

static uint32_t find_child(const node *nodes, uint32_t parent, uint8_t byte) {
    uint32_t child = nodes[parent].child;
    while (child != ROOT && nodes[child].byte != byte)
        child = nodes[child].sibling;
    return child;
}

static uint32_t follow(const node *nodes, uint32_t from, uint8_t byte) {
    for (;; from = nodes[from].fallback) {
        uint32_t child = find_child(nodes, from, byte);
        if (child != ROOT || from == ROOT)
            return child;
    }
}

/* Moves `*place` to its child for `byte`, which is made if need be. */
static saker_status descend(sk_phrases *phrases, uint32_t *place, uint8_t byte,
                            saker_error *error) {
    uint32_t child = find_child(phrases->nodes, *place, byte);
    if (child == ROOT) {
        if (!SK_RESERVE(phrases->nodes, phrases->capacity, phrases->count + 1))
            return sk_fail_memory(error);
        node *parent = &phrases->nodes[*place];
        child = (uint32_t)phrases->count++;
        phrases->nodes[child] =
            (node){.sibling = parent->child, .length = parent->length + 1, .byte = byte};
        parent->child = child;
    }
    *place = child;
    return SAKER_OK;
}

static saker_status add_spelling(sk_phrases *phrases, sk_bytes rest, saker_error *error) {
    uint32_t place = ROOT;
    while (rest.size) {
        folded character = fold_next(&rest);
        for (size_t i = 0; i < character.size; i++)
            SK_TRY(descend(phrases, &place, character.bytes[i], error));
    }
    phrases->nodes[place].phrase_length = phrases->nodes[place].length;
    return SAKER_OK;
}

/* Some systems save an accent apart from its letter, while models write the two as one. */
static saker_status add(sk_phrases *phrases, const char *string, saker_error *error) {
    static const uint8_t no_marks[SAKER_MAX_PHRASE_BYTES];
    sk_span typed = {string, no_marks, strlen(string)}, composed;
    SK_TRY(add_spelling(phrases, sk_span_text(typed), error));
    sk_span_buffer buffer = {0};
    saker_status status =
        sk_unicode_normalize((sk_unicode_form){.composed = true}, typed, &buffer, error);
    if (status == SAKER_OK)
        status = sk_span_take(&buffer, &composed, error);
    if (status == SAKER_OK)
        status = add_spelling(phrases, sk_span_text(composed), error);
    sk_span_buffer_free(&buffer);
    return status;
}

/* Goes breadth first, since a node's fallback is shorter than the node. */
static saker_status link_fallbacks(sk_phrases *phrases, saker_error *error) {
    node *nodes = phrases->nodes;
    uint32_t *queue = calloc(phrases->count, sizeof *queue);
    if (!queue)
        return sk_fail_memory(error);
    for (size_t next = 0, end = 1; next < end; next++) {
        uint32_t parent = queue[next];
        for (uint32_t child = nodes[parent].child; child != ROOT; child = nodes[child].sibling) {
            if (parent != ROOT)
                nodes[child].fallback = follow(nodes, nodes[parent].fallback, nodes[child].byte);
            if (!nodes[child].phrase_length)
                nodes[child].phrase_length = nodes[nodes[child].fallback].phrase_length;
            queue[end++] = child;
        }
    }
    free(queue);
    return SAKER_OK;
}

static saker_status check(const char *const *strings, size_t count, saker_error *error) {
    if (count > SAKER_MAX_BANNED_PHRASES)
        return sk_fail(error, SAKER_ERROR_LIMIT, "%zu banned phrases are more than the limit of %d",
                       count, SAKER_MAX_BANNED_PHRASES);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        saker_status status = sk_check_string(strings[i], SAKER_MAX_PHRASE_BYTES, error);
        SK_TRY(sk_error_context(status, error, "banned phrase %zu", i + 1));
        total += strlen(strings[i]);
    }
    if (total > SAKER_MAX_BANNED_BYTES)
        return sk_fail(error, SAKER_ERROR_LIMIT,
                       "the banned phrases have %zu bytes, more than the limit of %d", total,
                       SAKER_MAX_BANNED_BYTES);
    return SAKER_OK;
}

static saker_status build(sk_phrases *phrases, const char *const *strings, size_t count,
                          saker_error *error) {
    if (!SK_RESERVE(phrases->nodes, phrases->capacity, 1))
        return sk_fail_memory(error);
    phrases->nodes[phrases->count++] = (node){0};
    for (size_t i = 0; i < count; i++)
        SK_TRY(add(phrases, strings[i], error));
    return link_fallbacks(phrases, error);
}

saker_status sk_phrases_create(const char *const *strings, size_t count, sk_phrases **phrases,
                               saker_error *error) {
    *phrases = NULL;
    SK_TRY(check(strings, count, error));
    sk_phrases *made = calloc(1, sizeof *made);
    if (!made)
        return sk_fail_memory(error);
    saker_status status = build(made, strings, count, error);
    if (status == SAKER_OK)
        *phrases = made;
    else
        sk_phrases_free(made);
    return status;
}

void sk_phrases_free(sk_phrases *phrases) {
    if (phrases)
        free(phrases->nodes);
    free(phrases);
}

bool sk_phrases_scan(const sk_phrases *phrases, sk_bytes text, sk_phrase_scan *scan) {
    while (text.size) {
        folded character = fold_next(&text);
        for (size_t i = 0; i < character.size; i++) {
            scan->node = follow(phrases->nodes, scan->node, character.bytes[i]);
            const node *place = &phrases->nodes[scan->node];
            scan->offset++;
            scan->start =
                scan->offset - (place->phrase_length ? place->phrase_length : place->length);
            if (place->phrase_length)
                return true;
        }
    }
    return false;
}
