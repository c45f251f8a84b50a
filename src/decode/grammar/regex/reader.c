#include "decode/grammar/regex/reader.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/affix.h"
#include "base/number.h"

/* Returned in place of a character, by what has added a whole class or has failed. */
enum { NO_CHARACTER = -1 };

int sk_regex_peek(const sk_regex_reader *reader, size_t ahead) {
    return reader->offset + ahead < reader->pattern.size && !sk_builder_failed(reader->builder)
               ? (uint8_t)reader->pattern.data[reader->offset + ahead]
               : -1;
}

bool sk_regex_skip(sk_regex_reader *reader, const char *text) {
    size_t size = strlen(text);
    for (size_t i = 0; i < size; i++)
        if (sk_regex_peek(reader, i) != text[i])
            return false;
    reader->offset += size;
    return true;
}

void sk_regex_malformed(sk_regex_reader *reader, const char *problem) {
    sk_builder_fail(reader->builder, SAKER_ERROR_FORMAT, "%s at byte %zu of the pattern", problem,
                    reader->offset);
}

void sk_regex_unsupported(sk_regex_reader *reader, const char *construct) {
    sk_builder_fail(reader->builder, SAKER_ERROR_UNSUPPORTED,
                    "%s cannot be enforced, at byte %zu of the pattern", construct, reader->offset);
}

static int32_t read_character(sk_regex_reader *reader) {
    int32_t character;
    utf8proc_ssize_t width =
        utf8proc_iterate((const uint8_t *)reader->pattern.data + reader->offset,
                         (utf8proc_ssize_t)(reader->pattern.size - reader->offset), &character);
    if (width <= 0) {
        sk_regex_malformed(reader, "a character is missing");
        return NO_CHARACTER;
    }
    reader->offset += (size_t)width;
    return character;
}

static int32_t read_hex(sk_regex_reader *reader, size_t least_digits, size_t most_digits) {
    int32_t value = 0;
    size_t count = 0;
    for (; count < most_digits && sk_hex_value(sk_regex_peek(reader, 0)) >= 0; count++) {
        value = 16 * value + sk_hex_value(sk_regex_peek(reader, 0));
        reader->offset++;
    }
    if (count >= least_digits && value <= SK_LAST_CHARACTER)
        return value;
    sk_regex_malformed(reader, "a bad hexadecimal escape");
    return NO_CHARACTER;
}

/* What follows \u. */
static int32_t read_code_point(sk_regex_reader *reader) {
    if (sk_regex_skip(reader, "{")) {
        int32_t value = read_hex(reader, 1, 6);
        if (!sk_regex_skip(reader, "}"))
            sk_regex_malformed(reader, "a } is missing");
        return value;
    }
    int32_t high = read_hex(reader, 4, 4);
    if ((high & ~0x7ff) != 0xd800)
        return high;
    int32_t low = high < 0xdc00 && sk_regex_skip(reader, "\\u") ? read_hex(reader, 4, 4) : 0;
    if ((low & ~0x3ff) != 0xdc00)
        sk_regex_unsupported(reader, "a lone surrogate");
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/* One bit for each general category that a name such as "L", "Lu" or "Letter" covers. */
static uint32_t categories_named(const char *name) {
    /* In the order of utf8proc_category_t. */
    static const char abbreviations[] =
        "CnLuLlLtLmLoMnMcMeNdNlNoPcPdPsPePiPfPoSmScSkSoZsZlZpCcCfCsCo";
    static const char *const long_names[][2] = {
        {"Letter", "L"},   {"Uppercase_Letter", "Lu"}, {"Lowercase_Letter", "Ll"}, {"Mark", "M"},
        {"Number", "N"},   {"Decimal_Number", "Nd"},   {"Punctuation", "P"},       {"Symbol", "S"},
        {"Separator", "Z"}};
    for (size_t i = 0; i < SK_COUNT(long_names); i++)
        if (strcmp(name, long_names[i][0]) == 0)
            name = long_names[i][1];
    uint32_t categories = 0;
    for (size_t i = 0; abbreviations[2 * i] && (strlen(name) == 1 || strlen(name) == 2); i++)
        if (sk_starts_with(abbreviations + 2 * i, name))
            categories |= 1u << i;
    return categories;
}

static void find_category_runs(sk_builder *builder) {
    for (uint32_t low = 0, high = 0; low <= SK_LAST_CHARACTER; low = ++high) {
        utf8proc_category_t category = utf8proc_category((int32_t)low);
        while (high < SK_LAST_CHARACTER && utf8proc_category((int32_t)high + 1) == category)
            high++;
        if (!sk_builder_allocated(builder,
                                  SK_RESERVE(builder->category_runs, builder->category_run_capacity,
                                             builder->category_run_count + 1)))
            return;
        builder->category_runs[builder->category_run_count++] =
            (struct sk_category_run){{low, high}, (int)category};
    }
}

/* What follows \p. */
static void read_property(sk_regex_reader *reader, sk_ranges *class) {
    char name[24] = {0};
    bool opens = sk_regex_skip(reader, "{");
    for (size_t i = 0;
         i + 1 < sizeof name && sk_regex_peek(reader, 0) > 0 && sk_regex_peek(reader, 0) != '}';
         i++)
        name[i] = reader->pattern.data[reader->offset++];
    uint32_t categories = opens && sk_regex_skip(reader, "}") ? categories_named(name) : 0;
    if (!categories)
        sk_regex_unsupported(reader, "a property that is no general category");
    sk_builder *builder = reader->builder;
    if (!sk_builder_spend(builder, builder->category_run_count))
        return;
    if (!builder->category_runs)
        find_category_runs(builder);
    for (size_t i = 0; i < builder->category_run_count; i++)
        if (categories >> builder->category_runs[i].category & 1)
            sk_ranges_add_all(class, &builder->category_runs[i].characters, 1);
}

/* \d, \w, \s and \p; a capital inverts them. */
static void add_class(sk_regex_reader *reader, int32_t letter, sk_ranges *set) {
    static const sk_range word[] = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    static const sk_range spaces[] = {{'\t', '\r'}, {' ', ' '}};
    sk_ranges class = {0};
    switch (letter | 0x20) {
    case 'd': sk_ranges_add(&class, '0', '9'); break;
    case 'w': sk_ranges_add_all(&class, word, SK_COUNT(word)); break;
    case 'p': read_property(reader, &class); break;
    default:
        sk_ranges_add_all(&class, spaces, SK_COUNT(spaces));
        sk_ranges_add_all(&class, sk_wide_spaces, SK_COUNT(sk_wide_spaces));
    }
    if (!(letter & 0x20))
        sk_ranges_invert(&class);
    sk_ranges_add_all(set, class.items, class.count);
    set->failed |= class.failed;
    free(class.items);
}

static bool is_letter(int32_t character) {
    return (character | 0x20) >= 'a' && (character | 0x20) <= 'z';
}

static bool is_digit(int32_t character) {
    return character >= '0' && character <= '9';
}

/* What follows a backslash. */
static int32_t read_escape(sk_regex_reader *reader, bool in_brackets, sk_ranges *set) {
    static const char letters[] = "tnvfr"; /* characters 9 to 13 */
    int32_t letter = read_character(reader);
    if (!is_letter(letter) && !is_digit(letter))
        return letter;
    if (strchr(letters, letter))
        return '\t' + (int32_t)(strchr(letters, letter) - letters);
    if (letter == 'x')
        return read_hex(reader, 2, 2);
    if (letter == 'u')
        return read_code_point(reader);
    if (letter == 'c' && is_letter(sk_regex_peek(reader, 0)))
        return read_character(reader) % 32;
    if (letter == '0' && !is_digit(sk_regex_peek(reader, 0)))
        return 0;
    if (letter == 'b' && in_brackets)
        return '\b';
    if (strchr("dDwWsSpP", letter))
        add_class(reader, letter, set);
    else if (letter == 'b' || letter == 'B')
        sk_regex_unsupported(reader, "a word boundary");
    else if (letter == 'k' || is_digit(letter))
        sk_regex_unsupported(reader, "a backreference");
    else
        sk_regex_malformed(reader, "an unknown escape");
    return NO_CHARACTER;
}

static int32_t read_member(sk_regex_reader *reader, bool in_brackets, sk_ranges *set) {
    int32_t character = sk_regex_skip(reader, "\\") ? read_escape(reader, in_brackets, set)
                                                    : read_character(reader);
    if (character != NO_CHARACTER)
        sk_ranges_add(set, (uint32_t)character, (uint32_t)character);
    return character;
}

/* What follows [. A dash beside a class, as in [\w-.], stands for itself. */
static void read_brackets(sk_regex_reader *reader, sk_ranges *set) {
    bool inverted = sk_regex_skip(reader, "^");
    while (sk_regex_peek(reader, 0) >= 0 && sk_regex_peek(reader, 0) != ']') {
        if (sk_regex_peek(reader, 0) == '[' && sk_regex_peek(reader, 1) == ':' &&
            is_letter(sk_regex_peek(reader, 2)))
            sk_regex_unsupported(reader, "a POSIX class");
        int32_t low = read_member(reader, true, set);
        if (sk_regex_peek(reader, 1) == ']' || !sk_regex_skip(reader, "-"))
            continue;
        int32_t high = read_member(reader, true, set);
        if (low == NO_CHARACTER || high == NO_CHARACTER)
            sk_ranges_add(set, '-', '-');
        else if (low <= high)
            sk_ranges_add(set, (uint32_t)low, (uint32_t)high);
        else
            sk_regex_malformed(reader, "a range runs backwards");
    }
    if (!sk_regex_skip(reader, "]"))
        sk_regex_malformed(reader, "a ] is missing");
    if (inverted)
        sk_ranges_invert(set);
}

sk_rule sk_regex_read_set(sk_regex_reader *reader) {
    static const sk_range line_ends[] = {{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}};
    sk_ranges set = {0};
    if (sk_regex_skip(reader, "[")) {
        read_brackets(reader, &set);
    } else if (sk_regex_skip(reader, ".")) {
        sk_ranges_add_all(&set, line_ends, SK_COUNT(line_ends));
        sk_ranges_invert(&set);
    } else {
        read_member(reader, false, &set);
    }
    return sk_build_set(reader->builder, &set);
}
