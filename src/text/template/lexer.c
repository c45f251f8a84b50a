#include "text/template/lexer.h"

#include <string.h>
#include <utf8proc.h>

#include "base/utf8.h"

typedef struct lexer {
    sk_run *run;
    const sk_string *source;
    size_t offset;
    size_t counted; /* the offset up to which run->line has counted lines */
    sk_lexeme *lexemes;
    size_t count, capacity;
} lexer;

/* Every line end becomes \n, and a last one is dropped. */
static const sk_string *normalize(sk_run *run, sk_bytes source) {
    char *text = sk_run_alloc(run, source.size, 1);
    size_t size = 0;
    for (size_t i = 0; i < source.size; i++) {
        if (source.data[i] == '\r')
            text[size++] = '\n';
        else if (source.data[i] != '\n' || !i || source.data[i - 1] != '\r')
            text[size++] = source.data[i];
    }
    size -= size && text[size - 1] == '\n';
    return sk_string_new(run, (sk_bytes){text, size}, false);
}

/* The byte at `offset`, or NUL past the end. */
static char byte_at(const lexer *self, size_t offset) {
    return (char)(offset < self->source->size ? self->source->data[offset] : '\0');
}

static bool take(lexer *self, const char *text) {
    size_t size = strlen(text);
    if (size > self->source->size - self->offset ||
        memcmp(self->source->data + self->offset, text, size) != 0)
        return false;
    self->offset += size;
    return true;
}

static void skip_space(lexer *self) {
    self->offset = sk_string_skip_space(self->source, self->offset, self->source->size);
}

static void count_lines(lexer *self) {
    for (; self->counted < self->offset; self->counted++)
        self->run->line += self->source->data[self->counted] == '\n';
}

static void add(lexer *self, sk_lexeme_kind kind, sk_value value) {
    self->lexemes =
        sk_run_grow(self->run, self->lexemes, self->count, &self->capacity, sizeof *self->lexemes);
    self->lexemes[self->count++] = (sk_lexeme){kind, self->run->line, value};
}

static void add_part(lexer *self, sk_lexeme_kind kind, size_t begin, size_t end) {
    if (begin < end)
        add(self, kind, sk_text(sk_string_part(self->run, self->source, begin, end)));
}

static void add_symbol(lexer *self, const char *spelling) {
    add(self, SK_LEXEME_SYMBOL, sk_text(sk_string_of(self->run, spelling)));
}

/* Adds the text from `begin` to the tag that opens at `tag`, less the space that the tag eats. */
static void add_text_before(lexer *self, size_t begin, size_t tag) {
    char sign = byte_at(self, tag + 2);
    size_t end = tag, trimmed = sk_string_skip_space_back(self->source, begin, tag);
    if (sign == '-') {
        end = trimmed;
    } else if (sign != '+' && byte_at(self, tag + 1) != '{') {
        size_t line_start = tag;
        while (line_start > trimmed && byte_at(self, line_start - 1) != '\n')
            line_start--;
        if (!line_start || byte_at(self, line_start - 1) == '\n')
            end = line_start;
    }
    add_part(self, SK_LEXEME_TEXT, begin, end);
}

/* Takes "}}", "%}" or "#}" with its sign, and the space that it eats. */
static bool take_tag_end(lexer *self, const char *end) {
    size_t start = self->offset;
    bool is_block = *end != '}';
    bool strip = take(self, "-"), keep = !strip && is_block && take(self, "+");
    if (!take(self, end)) {
        self->offset = start;
        return false;
    }
    if (strip)
        skip_space(self);
    else if (is_block && !keep)
        take(self, "\n");
    return true;
}

static int32_t escape_digits(lexer *self, int base, int least, int most) {
    uint32_t character = 0;
    int count = 0;
    for (; count < most && sk_digit_value(byte_at(self, self->offset)) < base; count++)
        character =
            character * (uint32_t)base + (uint32_t)sk_digit_value(byte_at(self, self->offset++));
    if (count < least || character > 0x10ffff || !utf8proc_codepoint_valid((int32_t)character))
        sk_run_fail(self->run, "a string has an escape that is no character");
    return (int32_t)character;
}

/* Reads what follows a backslash. One that starts no escape stays. */
static int32_t escaped_character(lexer *self) {
    static const char letters[] = "\\'\"abfnrtv", characters[] = "\\'\"\a\b\f\n\r\t\v";
    char letter = byte_at(self, self->offset);
    const char *known = letter ? strchr(letters, letter) : NULL;
    if (known) {
        self->offset++;
        return characters[known - letters];
    }
    if (sk_digit_value(letter) < 8)
        return escape_digits(self, 8, 1, 3);
    if (letter == 'N')
        sk_run_stop(self->run, SAKER_ERROR_UNSUPPORTED, "the escape \\N is not supported");
    int count = take(self, "x") ? 2 : take(self, "u") ? 4 : take(self, "U") ? 8 : 0;
    return count ? escape_digits(self, 16, count, count) : '\\';
}

static void lex_string(lexer *self) {
    int32_t quote = sk_string_next(self->source, &self->offset);
    sk_writer text = {.run = self->run};
    for (;;) {
        if (self->offset == self->source->size)
            sk_run_fail(self->run, "a string is not closed");
        int32_t character = sk_string_next(self->source, &self->offset);
        if (character == quote)
            break;
        if (character != '\\')
            sk_writer_add_character(&text, character, false);
        else if (!take(self, "\n"))
            sk_writer_add_character(&text, escaped_character(self), false);
    }
    add(self, SK_LEXEME_CONSTANT, sk_text(sk_writer_finish(&text)));
}

static size_t skip_digits(const lexer *self, size_t offset, int base) {
    while (sk_digit_value(byte_at(self, offset + (byte_at(self, offset) == '_'))) < base)
        offset++;
    return offset;
}

/* Where a fraction and an exponent that start at `offset` end. */
static size_t skip_float_tail(const lexer *self, size_t offset) {
    if (byte_at(self, offset) == '.' && sk_digit_value(byte_at(self, offset + 1)) < 10)
        offset = skip_digits(self, offset + 1, 10);
    if ((byte_at(self, offset) | 0x20) != 'e')
        return offset;
    char sign = byte_at(self, offset + 1);
    size_t digits = offset + 1 + (sign == '+' || sign == '-');
    return sk_digit_value(byte_at(self, digits)) < 10 ? skip_digits(self, digits, 10) : offset;
}

static void lex_number(lexer *self) {
    size_t begin = self->offset;
    int prefix = byte_at(self, begin) == '0' ? byte_at(self, begin + 1) | 0x20 : 0;
    bool has_base = prefix == 'x' || prefix == 'o' || prefix == 'b';
    size_t whole = has_base ? skip_digits(self, begin + 2, 16) : skip_digits(self, begin, 10);
    bool is_subscript = byte_at(self, begin - 1) == '.'; /* as in rows.0.1 */
    self->offset = has_base || is_subscript ? whole : skip_float_tail(self, whole);
    const sk_string *text = sk_string_part(self->run, self->source, begin, self->offset);
    sk_value number = {.kind = self->offset == whole ? SK_INTEGER : SK_FLOAT};
    if (!(number.kind == SK_FLOAT ? sk_parse_float(self->run, text, &number.real)
                                  : sk_parse_integer(self->run, text, 0, &number.integer)))
        sk_run_fail(self->run, "'%.*s' is not a number", SK_SHOWN(*text));
    add(self, SK_LEXEME_CONSTANT, number);
}

static bool lex_name(lexer *self) {
    size_t begin = self->offset;
    for (size_t next = begin; next < self->source->size; self->offset = next) {
        int32_t character = sk_string_next(self->source, &next);
        utf8proc_category_t category = utf8proc_category(character);
        if (character != '_' &&
            (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NL))
            break;
    }
    add_part(self, SK_LEXEME_NAME, begin, self->offset);
    return self->offset > begin;
}

/* Returns by how much the operator changes the depth of brackets. */
static int lex_operator(lexer *self) {
    size_t begin = self->offset;
    char first = byte_at(self, begin);
    if (!first || !strchr("+-*/%~[](){}=!<>.:|,", first))
        sk_run_fail(self->run, "unexpected character '%.*s'", (int)sk_utf8_width(first),
                    self->source->data + begin);
    char second = byte_at(self, begin + 1);
    bool is_pair = strchr("=!<>", first) ? second == '=' : strchr("*/", first) && second == first;
    self->offset += is_pair ? 2 : 1;
    add_part(self, SK_LEXEME_SYMBOL, begin, self->offset);
    return strchr("[({", first) ? 1 : strchr("])}", first) ? -1 : 0;
}

static void lex_tag(lexer *self, const char *open, const char *close) {
    int first_line = self->run->line, brackets = 0;
    add_symbol(self, open);
    for (;;) {
        skip_space(self);
        count_lines(self);
        if (brackets <= 0 && take_tag_end(self, close))
            break;
        if (self->offset == self->source->size) {
            self->run->line = first_line;
            sk_run_fail(self->run, "'%s' is not closed", open);
        }
        char first = byte_at(self, self->offset);
        if (first == '\'' || first == '"')
            lex_string(self);
        else if (sk_digit_value(first) < 10)
            lex_number(self);
        else if (!lex_name(self))
            brackets += lex_operator(self);
    }
    add_symbol(self, close);
}

static void lex_comment(lexer *self) {
    for (; !take_tag_end(self, "#}"); self->offset++)
        if (self->offset == self->source->size)
            sk_run_fail(self->run, "a comment is not closed");
}

/* Takes a tag's opening, its sign, and then `word` with the space round it. */
static bool take_tag_start(lexer *self, const char *open, const char *word) {
    if (!take(self, open))
        return false;
    if (!take(self, "-"))
        take(self, "+");
    if (!word)
        return true;
    skip_space(self);
    bool found = take(self, word);
    skip_space(self);
    return found;
}

static bool lex_raw(lexer *self) {
    size_t start = self->offset;
    /* trim_blocks does not apply to this tag. */
    if (!take_tag_start(self, "{%", "raw") || !(take(self, "%}") || take_tag_end(self, "%}"))) {
        self->offset = start;
        return false;
    }
    for (size_t begin = self->offset, tag = begin; tag < self->source->size; tag++) {
        self->offset = tag;
        if (take_tag_start(self, "{%", "endraw") && take_tag_end(self, "%}")) {
            add_text_before(self, begin, tag);
            return true;
        }
    }
    sk_run_fail(self->run, "'raw' is not closed");
}

static bool at_tag(const lexer *self) {
    char second = byte_at(self, self->offset + 1);
    return byte_at(self, self->offset) == '{' && (second == '{' || second == '%' || second == '#');
}

const sk_lexeme *sk_lex(sk_run *run, sk_bytes source) {
    lexer self = {.run = run, .source = normalize(run, source)};
    run->line = 1;
    for (;;) {
        count_lines(&self);
        size_t begin = self.offset;
        while (self.offset < self.source->size && !at_tag(&self))
            self.offset++;
        if (self.offset == self.source->size) {
            add_part(&self, SK_LEXEME_TEXT, begin, self.offset);
            break;
        }
        add_text_before(&self, begin, self.offset);
        count_lines(&self);
        if (take_tag_start(&self, "{#", NULL))
            lex_comment(&self);
        else if (take_tag_start(&self, "{{", NULL))
            lex_tag(&self, "{{", "}}");
        else if (!lex_raw(&self) && take_tag_start(&self, "{%", NULL))
            lex_tag(&self, "{%", "%}");
    }
    count_lines(&self);
    add(&self, SK_LEXEME_END, sk_none());
    return self.lexemes;
}
