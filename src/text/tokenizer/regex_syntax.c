/* Rewrites Oniguruma's syntax as PCRE2's. Only what is known to keep its meaning passes. */
#include "text/tokenizer/regex.h"

#include <string.h>

#include "base/number.h"
#include "base/utf8.h"

enum { MAX_DEPTH = 32, MAX_PATTERN_SIZE = 1 << 16 };

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* PCRE2's own \s also has U+180E. */
#define SPACE "\\t-\\r\\x{85}\\p{Z}"

/* Outside a class, Oniguruma counts the superscripts and fractions of Latin-1 as letters. */
#define BARE_WORD SK_REGEX_WORD "\\x{b2}\\x{b3}\\x{b9}\\x{bc}-\\x{be}"
#define WORD_CLASS "[" BARE_WORD "]"
#define BOUNDARY "(?(?<=" WORD_CLASS ")(?!" WORD_CLASS ")|(?=" WORD_CLASS "))"

/* From version 10.40, a bare script name also takes in characters that several scripts share. */
#define SCRIPT_PREFIX (PCRE2_MAJOR > 10 || PCRE2_MINOR >= 40 ? "sc:" : "")

static const struct shorthand {
    char letter, negated_letter;
    const char *bare, *in_class;
} shorthands[] = {
    {'s', 'S', SPACE, SPACE},
    {'w', 'W', BARE_WORD, SK_REGEX_WORD},
    {'d', 'D', "\\p{Nd}", "\\p{Nd}"},
    {'h', 'H', HEX_DIGITS, HEX_DIGITS},
};

typedef struct translator {
    const char *next, *end; /* the rest of the pattern; a NUL follows it */
    sk_buffer *out;
    int depth;
    bool ignores_case;
    saker_error *error;
} translator;

static saker_status translate_sequence(translator *self);
static saker_status translate_class(translator *self);

static bool take(translator *self, const char *text) {
    bool found = strncmp(self->next, text, strlen(text)) == 0;
    self->next += found ? strlen(text) : 0;
    return found;
}

static saker_status refuse(const translator *self, const char *construct) {
    size_t size = sk_utf8_valid_prefix(construct, SK_MIN((size_t)(self->end - construct), 16));
    if (!size)
        return sk_fail(self->error, SAKER_ERROR_FORMAT, "the pattern ends too early");
    return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED, "the pattern is not supported at \"%.*s\"",
                   (int)size, construct);
}

static void copy(translator *self, size_t size) {
    sk_buffer_append(self->out, self->next, size);
    self->next += size;
}

/* Puts `before` and `after` round the output from `start` on. */
static void wrap(sk_buffer *out, size_t start, const char *before, const char *after) {
    size_t size = out->size - start, shift = strlen(before);
    if (sk_buffer_extend(out, shift)) {
        memmove(out->data + start + shift, out->data + start, size);
        memcpy(out->data + start, before, shift);
    }
    sk_buffer_append_text(out, after);
}

static saker_status nest(translator *self, saker_status (*translate)(translator *)) {
    if (++self->depth > MAX_DEPTH)
        return sk_fail(self->error, SAKER_ERROR_LIMIT,
                       "a pattern is limited to %d levels of nesting", MAX_DEPTH);
    SK_TRY(translate(self));
    self->depth--;
    return SAKER_OK;
}

/* Takes \s or one of its kind, if that is next. */
static const struct shorthand *take_shorthand(translator *self, bool *negated) {
    for (size_t i = 0; i < SK_COUNT(shorthands) && self->next[0] == '\\'; i++) {
        *negated = self->next[1] == shorthands[i].negated_letter;
        if (*negated || self->next[1] == shorthands[i].letter) {
            self->next += 2;
            return &shorthands[i];
        }
    }
    return NULL;
}

static saker_status translate_property(translator *self, const char *start, bool negated) {
    negated ^= take(self, "^");
    const char *name = self->next;
    size_t size = strspn(name, LETTERS "_");
    self->next += size;
    /* Oniguruma would fold the case of the members, and PCRE2 would not. */
    if (!size || !take(self, "}") || self->ignores_case)
        return refuse(self, start);
    size_t output_start = self->out->size;
    bool is_script = size > 2 || strncmp(name, "Yi", 2) == 0;
    sk_buffer_printf(self->out, "\\%c{%s%.*s}", negated ? 'P' : 'p', is_script ? SCRIPT_PREFIX : "",
                     (int)size, name);
    SK_TRY(sk_buffer_status(self->out, self->error));

    /* Trying the property alone lets the error name it. */
    int code;
    size_t offset;
    pcre2_code *trial = pcre2_compile((PCRE2_SPTR)self->out->data + output_start,
                                      PCRE2_ZERO_TERMINATED, PCRE2_UTF, &code, &offset, NULL);
    bool known = trial != NULL;
    pcre2_code_free(trial);
    return known ? SAKER_OK : refuse(self, start);
}

/* One character, escaped or not, or a property: whatever reads alike inside and outside a class. */
static saker_status translate_character(translator *self) {
    const char *start = self->next;
    if (take(self, "\\p{") || take(self, "\\P{"))
        return translate_property(self, start, start[1] == 'P');
    if (take(self, "\\x{") || take(self, "\\x") || take(self, "\\u")) {
        bool braced = start[2] == '{';
        size_t available = strspn(self->next, HEX_DIGITS);
        size_t size = braced ? available : start[1] == 'u' ? 4 : 2;
        /* From \x80 on, the short form stands for a byte and not for a character. */
        if (!size || size > available || (!braced && size == 2 && *self->next > '7'))
            return refuse(self, start);
        sk_buffer_printf(self->out, "\\x{%.*s}", (int)size, self->next);
        self->next += size;
        return !braced || take(self, "}") ? SAKER_OK : refuse(self, start);
    }
    if (take(self, "\\v")) {
        sk_buffer_append_text(self->out, "\\x{b}");
        return SAKER_OK;
    }
    bool escaped = take(self, "\\");
    if (self->next == self->end)
        return refuse(self, self->next);
    bool alphanumeric = *self->next && strchr(LETTERS DIGITS, *self->next);
    if (escaped && alphanumeric && !strchr("tnrfae", *self->next))
        return refuse(self, start);
    if (escaped || !alphanumeric)
        sk_buffer_append_text(self->out, "\\");
    copy(self, sk_utf8_width(*self->next));
    return SAKER_OK;
}

static bool ends_operand(const char *text) {
    return text[0] == ']' || (text[0] == '&' && text[1] == '&');
}

/* The members of a class up to "&&" or "]", as a pattern for one character. PCRE2's classes do
 * not nest, so inner ones become alternatives. `*is_plain` says that there were none. */
static saker_status translate_operand(translator *self, bool *is_plain) {
    sk_buffer *out = self->out;
    size_t start = out->size;
    bool is_open = false;
    *is_plain = true;
    if (ends_operand(self->next))
        return refuse(self, self->next);
    while (!ends_operand(self->next)) {
        bool negated;
        const struct shorthand *shorthand = take_shorthand(self, &negated);
        bool is_inner = shorthand ? negated : *self->next == '[';
        if (is_inner || !is_open) {
            sk_buffer_printf(out, "%s%s%s", is_open ? "]" : "", out->size > start ? "|" : "",
                             is_inner ? "" : "[");
            is_open = !is_inner;
            *is_plain &= !is_inner;
        }
        if (shorthand) {
            sk_buffer_printf(out, negated ? "[^%s]" : "%s", shorthand->in_class);
        } else if (is_inner) {
            SK_TRY(nest(self, translate_class));
        } else {
            SK_TRY(translate_character(self));
            if (self->next[0] == '-' && self->next[1] != '[' && !ends_operand(self->next + 1)) {
                copy(self, 1);
                SK_TRY(translate_character(self));
            }
        }
    }
    sk_buffer_append_text(out, is_open ? "]" : "");
    if (!*is_plain)
        wrap(out, start, "(?>", ")");
    return SAKER_OK;
}

static saker_status translate_class(translator *self) {
    if (self->next[1] == ':')
        return refuse(self, self->next);
    self->next++;
    bool negated = take(self, "^"), is_plain;
    size_t start = self->out->size;
    SK_TRY(translate_operand(self, &is_plain));
    while (take(self, "&&")) {
        wrap(self->out, start, "(?:(?=", ")");
        SK_TRY(translate_operand(self, &is_plain));
        sk_buffer_append_text(self->out, ")");
        is_plain = false;
    }
    self->next++;
    SK_TRY(sk_buffer_status(self->out, self->error));
    if (negated && is_plain)
        wrap(self->out, start + 1, "^", "");
    else if (negated)
        wrap(self->out, start, "(?:(?!", ")(?s:.))");
    return SAKER_OK;
}

static saker_status translate_group(translator *self) {
    static const char *const openings[] = {
        "(?:", "(?i:", "(?-i:", "(?>", "(?=", "(?!", "(?<=", "(?<!", "("};
    const char *start = self->next;
    for (size_t i = 0; i < SK_COUNT(openings) && self->next == start; i++)
        if (take(self, openings[i]))
            sk_buffer_append_text(self->out, openings[i]);
    if (*self->next == '?' || *self->next == '*')
        return refuse(self, start);
    bool ignored_case = self->ignores_case;
    if (start[1] == '?' && (start[2] == 'i' || start[2] == '-'))
        self->ignores_case = start[2] == 'i';
    SK_TRY(translate_sequence(self));
    self->ignores_case = ignored_case;
    sk_buffer_append_text(self->out, ")");
    return take(self, ")") ? SAKER_OK : refuse(self, self->next);
}

static saker_status translate_atom(translator *self) {
    bool negated;
    const struct shorthand *shorthand = take_shorthand(self, &negated);
    if (shorthand)
        sk_buffer_printf(self->out, negated ? "[^%s]" : "[%s]", shorthand->bare);
    else if (take(self, "\\b"))
        sk_buffer_append_text(self->out, BOUNDARY);
    else if (take(self, "\\B"))
        sk_buffer_append_text(self->out, "(?!" BOUNDARY ")");
    else if (take(self, "\\A") || take(self, "\\z") || take(self, "\\Z"))
        sk_buffer_append(self->out, self->next - 2, 2);
    else if (*self->next == '.' || *self->next == '^' || *self->next == '$')
        copy(self, 1);
    else if (*self->next == '*' || *self->next == '+' || *self->next == '?')
        return refuse(self, self->next);
    else if (*self->next == '(')
        return nest(self, translate_group);
    else if (*self->next == '[')
        return nest(self, translate_class);
    else
        return translate_character(self);
    return SAKER_OK;
}

/* The size of the quantifier that starts `text`, or 0. In Oniguruma "{1,3}+" and "{3}?" are each
 * two quantifiers. */
static size_t quantifier_size(const char *text) {
    if (*text == '*' || *text == '+' || *text == '?')
        return text[1] == '?' || text[1] == '+' ? 2 : 1;
    if (*text != '{')
        return 0;
    size_t size = 1 + strspn(text + 1, DIGITS);
    bool is_range = text[size] == ',';
    if (is_range)
        size += 1 + strspn(text + size + 1, DIGITS);
    if (text[size] != '}' || size == 1u + is_range)
        return 0;
    return size + 1 + (is_range && text[size + 1] == '?');
}

static saker_status translate_sequence(translator *self) {
    while (self->next < self->end && *self->next != ')') {
        if (*self->next == '|') {
            copy(self, 1);
            continue;
        }
        size_t start = self->out->size;
        SK_TRY(translate_atom(self));
        for (size_t count = 0, size; (size = quantifier_size(self->next)); count++) {
            if (count)
                wrap(self->out, start, "(?:", ")");
            if (take(self, "{,")) {
                sk_buffer_append_text(self->out, "{0,");
                size -= 2;
            }
            copy(self, size);
        }
    }
    return SAKER_OK;
}

saker_status sk_regex_translate(sk_bytes pattern, sk_buffer *translated, saker_error *error) {
    if (pattern.size > MAX_PATTERN_SIZE)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a pattern is limited to %d bytes",
                       MAX_PATTERN_SIZE);
    translator self = {pattern.data, pattern.data + pattern.size, translated, 0, false, error};
    /* Anywhere later, this option would also regroup the alternatives that follow it. */
    self.ignores_case = take(&self, "(?i)");
    sk_buffer_append_text(translated, self.ignores_case ? "(?i)" : "");
    SK_TRY(translate_sequence(&self));
    if (self.next < self.end)
        return refuse(&self, self.next);
    return sk_buffer_status(translated, error);
}
