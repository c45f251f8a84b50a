/* Letter case and the classes of characters, over all of Unicode. */
#include "text/template/builtin.h"

#include <string.h>
#include <utf8proc.h>

enum {
    SHARP_S = 0xdf,
    DOTTED_CAPITAL_I = 0x130,
    DOT_ABOVE = 0x307,
    CAPITAL_SIGMA = 0x3a3,
    FINAL_SIGMA = 0x3c2,
};

static bool in_categories(int32_t character, utf8proc_category_t first, utf8proc_category_t last) {
    utf8proc_category_t category = utf8proc_category(character);
    return category >= first && category <= last;
}

static bool is_upper(int32_t character) {
    return utf8proc_category(character) == UTF8PROC_CATEGORY_LU;
}

static bool is_lower(int32_t character) {
    return utf8proc_category(character) == UTF8PROC_CATEGORY_LL;
}

static bool is_cased(int32_t character) {
    return in_categories(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT);
}

static bool is_letter(int32_t character) {
    return in_categories(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

static bool is_digit(int32_t character) {
    return utf8proc_category(character) == UTF8PROC_CATEGORY_ND;
}

static bool is_numeric(int32_t character) {
    return in_categories(character, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

static bool is_alphanumeric(int32_t character) {
    return is_letter(character) || is_numeric(character);
}

static bool is_ascii(int32_t character) {
    return character < 0x80;
}

/* A letter whose capital is several, such as a sharp s or a ligature, folds to as many. */
static void add_capital(sk_writer *out, int32_t character, bool title, bool literal) {
    utf8proc_int32_t folded[4] = {character};
    utf8proc_ssize_t count = 1;
    if (character >= SHARP_S && is_lower(character))
        count = utf8proc_decompose_char(character, folded, 4, UTF8PROC_CASEFOLD, NULL);
    if (count < 2 || count > 4) {
        folded[0] = character;
        count = 1;
    }
    for (utf8proc_ssize_t i = 0; i < count; i++) {
        int32_t capital = !title ? utf8proc_toupper(folded[i])
                          : i    ? folded[i]
                                 : utf8proc_totitle(folded[i]);
        sk_writer_add_character(out, capital, literal);
    }
}

static void add_small(sk_writer *out, int32_t character, bool ends_word, bool literal) {
    bool is_final_sigma = character == CAPITAL_SIGMA && ends_word;
    sk_writer_add_character(out, is_final_sigma ? FINAL_SIGMA : utf8proc_tolower(character),
                            literal);
    if (character == DOTTED_CAPITAL_I)
        sk_writer_add_character(out, DOT_ABOVE, literal);
}

/* `previous` is -1 at the start of the text. */
static bool takes_capital(sk_letter_case wanted, int32_t previous, int32_t character) {
    switch (wanted) {
    case SK_CASE_LOWER: return false;
    case SK_CASE_UPPER: return true;
    case SK_CASE_CAPITALIZED: return previous < 0;
    case SK_CASE_TITLE: return previous < 0 || !is_cased(previous);
    case SK_CASE_SWAPPED: return is_lower(character);
    default:
        return previous < 0 || sk_is_space(previous) ||
               (previous && is_ascii(previous) && strchr("-({[<", previous));
    }
}

const sk_string *sk_change_case(sk_run *run, const sk_string *text, sk_letter_case wanted) {
    sk_writer out = {.run = run};
    bool title = wanted == SK_CASE_CAPITALIZED || wanted == SK_CASE_TITLE;
    int32_t previous = -1;
    for (size_t offset = 0; offset < text->size;) {
        bool literal = text->literal[offset];
        int32_t character = sk_string_next(text, &offset);
        size_t ahead = offset;
        if (takes_capital(wanted, previous, character))
            add_capital(&out, character, title, literal);
        else
            add_small(&out, character,
                      previous >= 0 && is_cased(previous) &&
                          (ahead == text->size || !is_cased(sk_string_next(text, &ahead))),
                      literal);
        previous = character;
    }
    return sk_writer_finish(&out);
}

static size_t count_where(sk_run *run, const sk_string *text, bool (*belongs)(int32_t)) {
    size_t count = 0;
    sk_run_spend(run, text->size);
    for (size_t offset = 0; offset < text->size;)
        count += belongs(sk_string_next(text, &offset));
    return count;
}

bool sk_has_case(sk_run *run, const sk_string *text, sk_letter_case wanted) {
    size_t count = count_where(run, text, wanted == SK_CASE_UPPER ? is_upper : is_lower);
    return count && count == count_where(run, text, is_cased);
}

size_t sk_count_words(sk_run *run, const sk_string *text) {
    size_t count = 0;
    bool in_word = false;
    sk_run_spend(run, text->size);
    for (size_t offset = 0; offset < text->size;) {
        int32_t character = sk_string_next(text, &offset);
        bool belongs = character == '_' || is_alphanumeric(character);
        count += belongs && !in_word;
        in_word = belongs;
    }
    return count;
}

static sk_value change_case(sk_run *run, const sk_call *call) {
    return sk_text(sk_change_case(run, call->self.string, (sk_letter_case)call->mode));
}

static sk_value has_case(sk_run *run, const sk_call *call) {
    return sk_boolean(sk_has_case(run, call->self.string, (sk_letter_case)call->mode));
}

enum { LETTERS, DIGITS, NUMERALS, ALPHANUMERICS, SPACES, ASCII };

static sk_value consists_of(sk_run *run, const sk_call *call) {
    static bool (*const classes[])(int32_t) = {is_letter,       is_digit,    is_numeric,
                                               is_alphanumeric, sk_is_space, is_ascii};
    const sk_string *text = call->self.string;
    return sk_boolean((text->size || call->mode == ASCII) &&
                      count_where(run, text, classes[call->mode]) == text->length);
}

const sk_builtin sk_letter_methods[] = {
    {"capitalize", change_case, "", SK_CASE_CAPITALIZED},
    {"isalnum", consists_of, "", ALPHANUMERICS},
    {"isalpha", consists_of, "", LETTERS},
    {"isascii", consists_of, "", ASCII},
    {"isdecimal", consists_of, "", DIGITS},
    {"isdigit", consists_of, "", DIGITS},
    {"islower", has_case, "", SK_CASE_LOWER},
    {"isnumeric", consists_of, "", NUMERALS},
    {"isspace", consists_of, "", SPACES},
    {"isupper", has_case, "", SK_CASE_UPPER},
    {"lower", change_case, "", SK_CASE_LOWER},
    {"swapcase", change_case, "", SK_CASE_SWAPPED},
    {"title", change_case, "", SK_CASE_TITLE},
    {"upper", change_case, "", SK_CASE_UPPER},
    {0},
};
