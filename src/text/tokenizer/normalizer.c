#include "text/tokenizer/normalizer.h"

#include <utf8proc.h>

#include "base/number.h"

/* Replacements that feed each other could otherwise grow a text without bound. */
enum { MAX_GROWTH = 64, GROWTH_SLACK = 4096 };

static const struct {
    const char *name;
    sk_unicode_form form;
} forms[] = {
    {"NFC", {.composed = true}},
    {"NFD", {.composed = false}},
    {"NFKC", {.composed = true, .compatible = true}},
    {"NFKD", {.compatible = true}},
};

static saker_status read_step(void *stage, const char *type, json_object *component,
                              saker_error *error) {
    sk_normalizer *normalizer = stage;
    sk_normalizer_step *step = &normalizer->steps[normalizer->count++];
    for (size_t i = 0; i < SK_COUNT(forms); i++) {
        if (strcmp(type, forms[i].name) == 0) {
            *step = (sk_normalizer_step){.kind = SK_NORMALIZE_FORM, .form = forms[i].form};
            return SAKER_OK;
        }
    }
    if (strcmp(type, "Lowercase") == 0) {
        step->kind = SK_NORMALIZE_LOWERCASE;
        return SAKER_OK;
    }
    if (strcmp(type, "Prepend") == 0) {
        step->kind = SK_NORMALIZE_PREPEND;
        return sk_component_text(component, "prepend", &step->content, error);
    }
    if (strcmp(type, "Replace") == 0) {
        step->kind = SK_NORMALIZE_REPLACE;
        SK_TRY(sk_component_text(component, "content", &step->content, error));
        return sk_component_pattern(component, &step->pattern, error);
    }
    if (strcmp(type, "Strip") == 0) {
        step->kind = SK_NORMALIZE_STRIP;
        SK_TRY(sk_json_bool(component, "strip_left", &step->strip_left, error));
        return sk_json_bool(component, "strip_right", &step->strip_right, error);
    }
    return sk_component_unknown(error);
}

saker_status sk_normalizer_read(json_object *pipeline, sk_normalizer *normalizer,
                                saker_error *error) {
    return sk_components_read(pipeline, "normalizer", "normalizers", read_step, normalizer, error);
}

void sk_normalizer_free(sk_normalizer *normalizer) {
    for (size_t i = 0; i < normalizer->count; i++)
        sk_regex_free(&normalizer->steps[i].pattern);
}

static void lowercase(sk_span text, sk_span_buffer *out) {
    enum { CAPITAL_I_WITH_DOT = 0x130, COMBINING_DOT = 0x307 };
    for (size_t offset = 0; offset < text.size;) {
        uint8_t marks = text.marks[offset];
        int32_t character = sk_span_next(text, &offset);
        sk_span_append_character(out, utf8proc_tolower(character), marks);
        if (character == CAPITAL_I_WITH_DOT)
            sk_span_append_character(out, COMBINING_DOT, marks);
    }
}

static void strip(const sk_normalizer_step *step, sk_span text, sk_span_buffer *out) {
    size_t start = step->strip_left ? sk_span_skip_space(text, 0) : 0;
    size_t end = step->strip_right ? sk_span_skip_space_back(text, text.size) : text.size;
    sk_span_append(out, sk_span_slice(text, start, SK_MAX(start, end)));
}

static saker_status replace(const sk_normalizer_step *step, sk_matcher *matcher, sk_span text,
                            size_t size_limit, sk_span_buffer *out, saker_error *error) {
    for (sk_match match = {0}; out->text.size <= size_limit;) {
        size_t done = match.end;
        SK_TRY(sk_regex_next(&step->pattern, matcher, sk_span_text(text), &match, error));
        sk_span_append(out, sk_span_slice(text, done, match.start));
        if (!match.found)
            break;
        /* Hugging Face traces a replacement to the last character that it replaces. */
        uint8_t marks = text.marks[match.end ? match.end - 1 : 0];
        if (sk_span_has_literal(sk_span_slice(text, match.start, match.end)))
            marks |= SK_MARK_LITERAL;
        sk_span_append_text(out, step->content, marks);
    }
    return SAKER_OK;
}

saker_status sk_normalize(const sk_normalizer *normalizer, sk_normalizer_scratch *scratch,
                          sk_span *text, saker_error *error) {
    size_t size_limit = MAX_GROWTH * text->size + GROWTH_SLACK;
    for (size_t i = 0; i < normalizer->count && text->size; i++) {
        const sk_normalizer_step *step = &normalizer->steps[i];
        sk_span_buffer *out = &scratch->buffers[i % 2];
        switch (step->kind) {
        case SK_NORMALIZE_FORM: SK_TRY(sk_unicode_normalize(step->form, *text, out, error)); break;
        case SK_NORMALIZE_LOWERCASE: lowercase(*text, out); break;
        case SK_NORMALIZE_STRIP: strip(step, *text, out); break;
        case SK_NORMALIZE_PREPEND:
            sk_span_append_text(out, step->content, text->marks[0] & SK_MARK_FIRST);
            sk_span_append(out, *text);
            break;
        case SK_NORMALIZE_REPLACE:
            SK_TRY(replace(step, &scratch->matcher, *text, size_limit, out, error));
            break;
        }
        SK_TRY(sk_span_take(out, text, error));
        if (text->size > size_limit)
            return sk_fail(error, SAKER_ERROR_LIMIT,
                           "the normalizer makes the text over %d times as long", MAX_GROWTH);
    }
    return SAKER_OK;
}

void sk_normalizer_scratch_free(sk_normalizer_scratch *scratch) {
    for (size_t i = 0; i < SK_COUNT(scratch->buffers); i++)
        sk_span_buffer_free(&scratch->buffers[i]);
    sk_matcher_free(&scratch->matcher);
}
