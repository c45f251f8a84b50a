/* enum and const. */
#include "decode/grammar/schema/compiler.h"

#include <stdlib.h>
#include <string.h>

#include "decode/grammar/schema/decimal.h"
#include "text/chat/conversation.h"
#include "text/reply/value_text.h"

/* Below this, texts that share a start are no longer joined. */
enum { MAX_PREFIX_DEPTH = 64 };

bool sk_next_values(const sk_parts *parts, size_t *cursor, sk_values *values) {
    while (*cursor < 2 * parts->count) {
        const sk_schema *schema = parts->items[*cursor / 2].schema;
        sk_keyword keyword = (*cursor)++ % 2 ? SK_ENUM : SK_CONST;
        if (!(schema->keywords & SK_KEYWORD_BIT(keyword)))
            continue;
        json_object *json = schema->values[keyword];
        *values = (sk_values){json, keyword == SK_CONST,
                              keyword == SK_CONST ? 1 : json_object_array_length(json)};
        return true;
    }
    return false;
}

json_object *sk_value_at(sk_values values, size_t index) {
    return values.is_const ? values.json : json_object_array_get_idx(values.json, index);
}

static bool write_array(json_object *array, sk_buffer *text) {
    bool is_exact = true;
    sk_buffer_append_text(text, "[");
    for (size_t i = 0; i < json_object_array_length(array); i++) {
        sk_buffer_append_text(text, i ? ", " : "");
        is_exact &= sk_write_value(json_object_array_get_idx(array, i), text);
    }
    sk_buffer_append_text(text, "]");
    return is_exact;
}

static bool write_object(json_object *object, sk_buffer *text) {
    bool is_exact = true;
    const char *separator = "";
    sk_buffer_append_text(text, "{");
    json_object_object_foreach(object, name, value) {
        sk_buffer_append_text(text, separator);
        separator = ", ";
        sk_append_string(text, (sk_bytes){name, strlen(name)});
        sk_buffer_append_text(text, ": ");
        is_exact &= sk_write_value(value, text);
    }
    sk_buffer_append_text(text, "}");
    return is_exact;
}

bool sk_write_value(json_object *value, sk_buffer *text) {
    switch (sk_type_of_value(value)) {
    case SK_TYPE_NULL: sk_buffer_append_text(text, "null"); break;
    case SK_TYPE_BOOLEAN:
        sk_buffer_append_text(text, json_object_get_boolean(value) ? "true" : "false");
        break;
    case SK_TYPE_STRING: sk_append_string(text, sk_json_bytes(value)); break;
    case SK_TYPE_ARRAY: return write_array(value, text);
    case SK_TYPE_OBJECT: return write_object(value, text);
    default:
        if (!sk_is_exact_number(value))
            return false;
        sk_write_number(value, text);
    }
    return true;
}

static int compare_texts(const void *left, const void *right) {
    return sk_bytes_compare(*(const sk_bytes *)left, *(const sk_bytes *)right);
}

/* One of sorted, distinct texts, less the `done` bytes that they share. Joining those that start
 * alike keeps a long enum to a few threads. */
static sk_rule build_any_of(sk_builder *builder, const sk_bytes *texts, size_t count, size_t done,
                            int depth) {
    sk_rule rule = SK_NOTHING;
    for (size_t first = 0, end; first < count; first = end) {
        sk_bytes text = texts[first];
        end = first + 1;
        while (end < count && depth < MAX_PREFIX_DEPTH && text.size > done &&
               texts[end].data[done] == text.data[done])
            end++;
        size_t shared = done;
        while (shared < text.size && text.data[shared] == texts[end - 1].data[shared])
            shared++;
        sk_rule start = sk_build_bytes(builder, (sk_bytes){text.data + done, shared - done});
        sk_rule rest = end - first == 1
                           ? SK_EMPTY
                           : build_any_of(builder, texts + first, end - first, shared, depth + 1);
        rule = SK_CHOICE(builder, SK_SEQUENCE(builder, start, rest), rule);
    }
    return rule;
}

typedef struct listing {
    sk_compiler *compiler;
    const sk_parts *parts;
    const sk_text_form *form;
    sk_table texts;     /* the value counts the lists, from the first on, that have it */
    sk_rule allowed[8]; /* by the bit of a type, once `compiled` has that bit */
    unsigned compiled;
    unsigned types; /* of the values that were met */
    sk_buffer scratch;
} listing;

/* The text of a value, borrowed until the next call. */
static sk_bytes text_of(listing *self, json_object *value) {
    if (self->form && !self->form->in_json)
        return sk_json_bytes(value);
    sk_buffer_truncate(&self->scratch, 0);
    sk_write_value(value, &self->scratch);
    sk_builder_allocated(self->compiler->builder, !self->scratch.failed);
    return (sk_bytes){self->scratch.data, self->scratch.size};
}

/* Tries a value on the rule that the other keywords for its type make. */
static bool satisfies_others(listing *self, json_object *value, sk_bytes text) {
    sk_compiler *compiler = self->compiler;
    sk_builder *builder = compiler->builder;
    unsigned type = sk_type_of_value(value);
    if (self->form && !sk_rule_matches(builder, self->form->within, sk_json_bytes(value)))
        return false;
    if (!sk_first_with(self->parts, sk_keywords_for(type)))
        return true;
    sk_rule *allowed = self->allowed + __builtin_ctz(type);
    /* Our formats are narrower than their standards, and must not strike out what is listed. */
    sk_text_form bare = {.within = sk_build_any_text(builder, 0), .ignores_format = true};
    if (!(self->compiled & type))
        *allowed = type == SK_TYPE_STRING ? sk_compile_string(compiler, self->parts, bare)
                                          : sk_compile_types(compiler, self->parts, type);
    self->compiled |= type;
    return sk_rule_matches(builder, *allowed, type == SK_TYPE_STRING ? sk_json_bytes(value) : text);
}

static void count_values(listing *self, sk_values values, uint32_t lists_before) {
    sk_builder *builder = self->compiler->builder;
    unsigned types = sk_types_of(self->parts) & (self->form ? SK_TYPE_STRING : SK_TYPE_ANY);
    for (size_t i = 0; i < values.count && sk_builder_spend(builder, 4); i++) {
        json_object *value = sk_value_at(values, i);
        if (!(sk_type_of_value(value) & types))
            continue;
        sk_bytes text = text_of(self, value);
        uint32_t number;
        bool is_string = sk_type_of_value(value) == SK_TYPE_STRING;
        self->types |= sk_type_of_value(value);
        if (sk_builder_spend(builder,
                             is_string ? text.size / 4 : text.size * SK_DECIMAL_STEPS / 8) &&
            (lists_before || satisfies_others(self, value, text)) &&
            sk_builder_allocated(builder,
                                 sk_table_add(&self->texts, text.data, text.size, &number)))
            self->texts.entries[number].value += self->texts.entries[number].value == lists_before;
    }
}

/* The texts that are in every list, in the order of the first. They last until `close_listing`. */
static sk_bytes *find_texts(listing *self, size_t *count) {
    uint32_t lists = 0;
    sk_values values;
    for (size_t cursor = 0; sk_next_values(self->parts, &cursor, &values); lists++)
        count_values(self, values, lists);
    sk_bytes *texts = sk_compiler_alloc(self->compiler, self->texts.count + 1, sizeof *texts);
    *count = 0;
    for (uint32_t i = 0; texts && i < self->texts.count; i++)
        if (self->texts.entries[i].value == lists)
            texts[(*count)++] =
                (sk_bytes){sk_table_key(&self->texts, i), self->texts.entries[i].size};
    return texts;
}

static void close_listing(listing *self) {
    sk_table_free(&self->texts);
    sk_buffer_free(&self->scratch);
}

sk_rule sk_compile_listed(sk_compiler *compiler, const sk_parts *parts, const sk_text_form *form) {
    listing self = {.compiler = compiler, .parts = parts, .form = form};
    size_t count;
    sk_bytes *texts = find_texts(&self, &count);
    if (count)
        qsort(texts, count, sizeof *texts, compare_texts);
    sk_rule rule = build_any_of(compiler->builder, texts, count, 0, 0);
    close_listing(&self);
    return rule;
}

bool sk_list_values(sk_compiler *compiler, const sk_parts *parts, sk_entry_list *list) {
    if (!sk_first_with(parts, SK_LISTING_KEYWORDS) || sk_find_fork(parts, &(sk_fork){0}) ||
        !sk_descend(compiler))
        return false;
    listing self = {.compiler = compiler, .parts = parts};
    sk_bytes *texts = find_texts(&self, &list->count);
    list->entries = sk_compiler_alloc(compiler, list->count + 1, sizeof *list->entries);
    for (size_t i = 0; list->entries && i < list->count; i++)
        list->entries[i].rule = sk_build_bytes(compiler->builder, texts[i]);
    close_listing(&self);
    compiler->depth--;
    return list->entries && !(self.types & (SK_TYPE_ARRAY | SK_TYPE_OBJECT));
}
