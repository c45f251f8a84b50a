#include "text/tokenizer/unicode_form.h"

#include <stdlib.h>
#include <utf8proc.h>

enum {
    MAX_DECOMPOSITION = 18, /* of U+FDFA */
    FIRST_COMBINING = 0x300,
    HANGUL_TRAILING_BASE = 0x11a7, /* a vowel, which utf8proc takes for an empty final consonant */
};

typedef struct character {
    size_t position;
    int32_t code;
    uint8_t combining_class, marks;
} character;

typedef struct character_list {
    character *items;
    size_t count, capacity;
} character_list;

static bool decompose(sk_unicode_form form, sk_span text, character_list *list) {
    utf8proc_option_t options = UTF8PROC_DECOMPOSE | (form.compatible ? UTF8PROC_COMPAT : 0);
    list->count = 0;
    for (size_t offset = 0; offset < text.size;) {
        uint8_t marks = text.marks[offset];
        int32_t parts[MAX_DECOMPOSITION];
        utf8proc_ssize_t count = utf8proc_decompose_char(sk_span_next(text, &offset), parts,
                                                         MAX_DECOMPOSITION, options, NULL);
        if (!SK_RESERVE(list->items, list->capacity, list->count + MAX_DECOMPOSITION))
            return false;
        for (utf8proc_ssize_t i = 0; i < count && i < MAX_DECOMPOSITION; i++, list->count++) {
            uint8_t combining_class = (uint8_t)utf8proc_get_property(parts[i])->combining_class;
            list->items[list->count] = (character){list->count, parts[i], combining_class, marks};
        }
    }
    return true;
}

static int compare_accents(const void *first, const void *second) {
    const character *a = first, *b = second;
    if (a->combining_class != b->combining_class)
        return a->combining_class - b->combining_class;
    return (a->position > b->position) - (a->position < b->position);
}

static void order_accents(character_list *list) {
    for (size_t start = 0, end; start < list->count; start = end + 1) {
        for (end = start; end < list->count && list->items[end].combining_class;)
            end++;
        if (end - start > 1)
            qsort(list->items + start, end - start, sizeof *list->items, compare_accents);
    }
}

static bool absorb(character *starter, character next) {
    int32_t pair[] = {starter->code, next.code};
    if (next.code < FIRST_COMBINING || next.code == HANGUL_TRAILING_BASE ||
        utf8proc_normalize_utf32(pair, 2, UTF8PROC_COMPOSE | UTF8PROC_STABLE) != 1)
        return false;
    starter->code = pair[0];
    starter->marks |= next.marks;
    return true;
}

static void compose(character_list *list) {
    character *starter = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        character next = list->items[i];
        if (starter) {
            const character *last = &list->items[kept - 1];
            bool blocked = last != starter && last->combining_class >= next.combining_class;
            if (!blocked && absorb(starter, next))
                continue;
        }
        if (!next.combining_class)
            starter = &list->items[kept];
        list->items[kept++] = next;
    }
    list->count = kept;
}

static bool is_ascii(char byte) {
    return !(byte & 0x80);
}

saker_status sk_unicode_normalize(sk_unicode_form form, sk_span text, sk_span_buffer *out,
                                  saker_error *error) {
    character_list list = {0};
    bool has_memory = true;
    /* ASCII never changes, except that its last character before other text may take an accent. */
    for (size_t done = 0, end; done < text.size && has_memory; done = end) {
        size_t start = done;
        while (start + 1 < text.size && is_ascii(text.data[start]) &&
               is_ascii(text.data[start + 1]))
            start++;
        for (end = start + 1; end < text.size && !is_ascii(text.data[end]);)
            end++;
        sk_span_append(out, sk_span_slice(text, done, start));
        has_memory = decompose(form, sk_span_slice(text, start, end), &list);
        order_accents(&list);
        if (form.composed)
            compose(&list);
        for (size_t i = 0; i < list.count; i++)
            sk_span_append_character(out, list.items[i].code, list.items[i].marks);
    }
    free(list.items);
    return has_memory ? SAKER_OK : sk_fail_memory(error);
}
