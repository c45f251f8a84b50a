#include "text/tokenizer/pretokenizer.h"

#include "text/tokenizer/byte_level.h"

#define GPT2_PATTERN                                                                               \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define PUNCTUATION_PATTERN "[!-/:-@\\[-`{-~\\p{P}]"
#define WORDS_PATTERN "[" SK_REGEX_RUST_WORD "]+|[^" SK_REGEX_RUST_WORD "\\s]+"

static sk_pretokenizer_step *add_step(sk_pretokenizer *self, sk_pretokenizer_step step) {
    self->steps[self->count] = step;
    return &self->steps[self->count++];
}

static sk_regex *add_split(sk_pretokenizer *self, sk_split_behavior behavior, bool invert) {
    sk_pretokenizer_step step = {.kind = SK_STEP_SPLIT, .behavior = behavior, .invert = invert};
    return &add_step(self, step)->pattern;
}

static saker_status add_fixed_split(sk_pretokenizer *self, const char *pattern,
                                    sk_split_behavior behavior, bool invert, saker_error *error) {
    return sk_regex_compile((sk_bytes){pattern, strlen(pattern)}, false,
                            add_split(self, behavior, invert), error);
}

static saker_status read_byte_level(sk_pretokenizer *self, json_object *component,
                                    saker_error *error) {
    for (size_t i = 0; i < self->count; i++)
        if (self->steps[i].kind == SK_STEP_SPELL_BYTES)
            return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "a second one is not supported");
    bool add_prefix_space = true, use_regex = true;
    SK_TRY(sk_json_bool(component, "add_prefix_space", &add_prefix_space, error));
    SK_TRY(sk_json_bool(component, "use_regex", &use_regex, error));
    if (add_prefix_space)
        add_step(self, (sk_pretokenizer_step){.kind = SK_STEP_METASPACE,
                                              .metaspace = {{" ", 1}, SK_PREPEND_ALWAYS}});
    if (use_regex)
        SK_TRY(add_fixed_split(self, GPT2_PATTERN, SK_SPLIT_ISOLATED, false, error));
    add_step(self, (sk_pretokenizer_step){.kind = SK_STEP_SPELL_BYTES});
    return SAKER_OK;
}

static saker_status read_metaspace(sk_pretokenizer *self, json_object *component,
                                   saker_error *error) {
    sk_pretokenizer_step *step = add_step(self, (sk_pretokenizer_step){.kind = SK_STEP_METASPACE});
    bool split = true;
    SK_TRY(sk_component_metaspace(component, &step->metaspace, error));
    SK_TRY(sk_json_bool(component, "split", &split, error));
    if (!split)
        return SAKER_OK;
    return sk_regex_compile(step->metaspace.replacement, true,
                            add_split(self, SK_SPLIT_MERGED_WITH_NEXT, false), error);
}

static saker_status read_component(void *stage, const char *type, json_object *component,
                                   saker_error *error) {
    static const char *const behaviors[] = {"Isolated",           "Removed",        "Contiguous",
                                            "MergedWithPrevious", "MergedWithNext", NULL};
    sk_pretokenizer *self = stage;
    int behavior = SK_SPLIT_ISOLATED;
    SK_TRY(sk_component_choice(component, "behavior", behaviors, &behavior, error));
    if (strcmp(type, "Split") == 0) {
        bool invert = false;
        SK_TRY(sk_json_bool(component, "invert", &invert, error));
        return sk_component_pattern(component, add_split(self, behavior, invert), error);
    }
    if (strcmp(type, "Digits") == 0) {
        bool individual = false;
        SK_TRY(sk_json_bool(component, "individual_digits", &individual, error));
        behavior = individual ? SK_SPLIT_ISOLATED : SK_SPLIT_CONTIGUOUS;
        return add_fixed_split(self, "\\p{N}", behavior, false, error);
    }
    if (strcmp(type, "Punctuation") == 0)
        return add_fixed_split(self, PUNCTUATION_PATTERN, behavior, false, error);
    if (strcmp(type, "Whitespace") == 0)
        return add_fixed_split(self, WORDS_PATTERN, SK_SPLIT_REMOVED, true, error);
    if (strcmp(type, "WhitespaceSplit") == 0)
        return add_fixed_split(self, "\\s+", SK_SPLIT_REMOVED, false, error);
    if (strcmp(type, "ByteLevel") == 0)
        return read_byte_level(self, component, error);
    if (strcmp(type, "Metaspace") == 0)
        return read_metaspace(self, component, error);
    return sk_component_unknown(error);
}

saker_status sk_pretokenizer_read(json_object *pipeline, sk_pretokenizer *pretokenizer,
                                  saker_error *error) {
    return sk_components_read(pipeline, "pre_tokenizer", "pretokenizers", read_component,
                              pretokenizer, error);
}

void sk_pretokenizer_free(sk_pretokenizer *pretokenizer) {
    for (size_t i = 0; i < pretokenizer->count; i++)
        sk_regex_free(&pretokenizer->steps[i].pattern);
}

static saker_status run_from(sk_word_splitter *splitter, size_t index, sk_span text,
                             saker_error *error);

/* A split in progress. The text is a run of parts, each a delimiter or not; a piece is one part,
 * or several that the behavior joins. */
typedef struct split {
    sk_word_splitter *splitter;
    size_t index;
    sk_span text;
    size_t piece_start, piece_end;
    bool after_delimiter;
} split;

static saker_status finish_piece(split *self, saker_error *error) {
    sk_span piece = sk_span_slice(self->text, self->piece_start, self->piece_end);
    self->piece_start = self->piece_end;
    return run_from(self->splitter, self->index + 1, piece, error);
}

static saker_status add_part(split *self, size_t end, bool is_match, saker_error *error) {
    const sk_pretokenizer_step *step = &self->splitter->pretokenizer->steps[self->index];
    bool is_delimiter = is_match != step->invert, after_delimiter = self->after_delimiter;
    bool joins =
        (step->behavior == SK_SPLIT_CONTIGUOUS && is_delimiter == after_delimiter) ||
        (step->behavior == SK_SPLIT_MERGED_WITH_PREVIOUS && is_delimiter && !after_delimiter) ||
        (step->behavior == SK_SPLIT_MERGED_WITH_NEXT && !is_delimiter && after_delimiter);
    if (!joins)
        SK_TRY(finish_piece(self, error));
    if (step->behavior == SK_SPLIT_REMOVED && is_delimiter)
        self->piece_start = end;
    self->piece_end = end;
    self->after_delimiter = is_delimiter;
    return SAKER_OK;
}

static saker_status run_split(sk_word_splitter *splitter, size_t index, sk_span text,
                              saker_error *error) {
    const sk_regex *pattern = &splitter->pretokenizer->steps[index].pattern;
    split self = {.splitter = splitter, .index = index, .text = text};
    for (sk_match match = {0}; self.piece_end < text.size;) {
        SK_TRY(sk_regex_next(pattern, &splitter->matcher, sk_span_text(text), &match, error));
        if (match.start > self.piece_end)
            SK_TRY(add_part(&self, match.start, false, error));
        if (match.found)
            SK_TRY(add_part(&self, match.end, true, error));
    }
    return finish_piece(&self, error);
}

static void replace_spaces(const sk_metaspace *metaspace, sk_span text, sk_span_buffer *out) {
    bool prepend = metaspace->prepend == SK_PREPEND_ALWAYS ||
                   (metaspace->prepend == SK_PREPEND_FIRST && (text.marks[0] & SK_MARK_FIRST));
    if (prepend && text.data[0] != ' ' &&
        !sk_has_prefix(sk_span_text(text), metaspace->replacement))
        sk_span_append_text(out, metaspace->replacement, text.marks[0]);
    size_t done = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == ' ') {
            sk_span_append(out, sk_span_slice(text, done, i));
            sk_span_append_text(out, metaspace->replacement, text.marks[i]);
            done = i + 1;
        }
    }
    sk_span_append(out, sk_span_slice(text, done, text.size));
}

/* Every byte of most tokenizers' input passes here, so it writes in place. `out` is empty. */
static void spell_bytes(sk_span text, sk_span_buffer *out) {
    uint8_t *bytes = sk_buffer_extend(&out->text, 2 * text.size);
    uint8_t *marks = sk_buffer_extend(&out->marks, 2 * text.size);
    if (!bytes || !marks)
        return;
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        int32_t character = sk_byte_to_character((uint8_t)text.data[i]);
        marks[size] = marks[size + 1] = text.marks[i];
        if (character >= 0x80)
            bytes[size++] = (uint8_t)(0xc0 | character >> 6);
        bytes[size++] = (uint8_t)(character >= 0x80 ? 0x80 | (character & 0x3f) : character);
    }
    sk_buffer_truncate(&out->text, size);
    sk_buffer_truncate(&out->marks, size);
}

static saker_status run_from(sk_word_splitter *splitter, size_t index, sk_span text,
                             saker_error *error) {
    if (!text.size)
        return SAKER_OK;
    if (index == splitter->pretokenizer->count)
        return splitter->take_word(splitter->context, text, error);
    const sk_pretokenizer_step *step = &splitter->pretokenizer->steps[index];
    sk_span_buffer *out = &splitter->buffers[index];
    switch (step->kind) {
    case SK_STEP_SPLIT: return run_split(splitter, index, text, error);
    case SK_STEP_METASPACE: replace_spaces(&step->metaspace, text, out); break;
    case SK_STEP_SPELL_BYTES: spell_bytes(text, out); break;
    }
    SK_TRY(sk_span_take(out, &text, error));
    return run_from(splitter, index + 1, text, error);
}

saker_status sk_split_words(sk_word_splitter *splitter, sk_span text, saker_error *error) {
    return run_from(splitter, 0, text, error);
}

void sk_word_splitter_free(sk_word_splitter *splitter) {
    for (size_t i = 0; i < splitter->pretokenizer->count; i++)
        sk_span_buffer_free(&splitter->buffers[i]);
    sk_matcher_free(&splitter->matcher);
}
