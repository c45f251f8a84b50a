#include "cli/table/labels.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { MAX_FOLDED = 512 }; /* code points; longer names must be spelled exactly */

typedef struct folded {
    utf8proc_int32_t points[MAX_FOLDED];
    size_t count;
} folded;

/* Spreadsheets write booleans in their user's language. */
static const char *const boolean_words[][2] = {
    {"false", "true"},  {"no", "yes"},           {"n", "y"},
    {"f", "t"},         {"off", "on"},           {"falsch", "wahr"},
    {"faux", "vrai"},   {"falso", "verdadero"},  {"falso", "vero"},
    {"onwaar", "waar"}, {"falso", "verdadeiro"},
};

static bool is_space(int32_t point) {
    return (point >= '\t' && point <= '\r') || point == 0xFEFF ||
           utf8proc_category(point) == UTF8PROC_CATEGORY_ZS;
}

static bool is_digit(int32_t point) {
    return point >= '0' && point <= '9';
}

static bool parts_words(int32_t point) {
    return is_space(point) || point == '_' || point == '-';
}

/* Separators at the ends ("-1", "A-") and between digits ("1-2") mean something, and stay. */
static void join_words(folded *name, size_t start, size_t end) {
    name->count = 0;
    for (size_t at = start; at < end; at++) {
        size_t next = at;
        while (next < end && parts_words(name->points[next]))
            next++;
        if (next > at && at > start && next < end &&
            !(is_digit(name->points[name->count - 1]) && is_digit(name->points[next])))
            at = next;
        name->points[name->count++] = name->points[at];
    }
}

static bool fold(cli_cell cell, folded *name) {
    utf8proc_ssize_t count = utf8proc_decompose(
        (const utf8proc_uint8_t *)cell.text, (utf8proc_ssize_t)cell.length, name->points,
        MAX_FOLDED, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    if (count < 0 || count > MAX_FOLDED)
        return false;
    size_t start = 0, end = (size_t)count;
    while (start < end && is_space(name->points[start]))
        start++;
    while (start < end && is_space(name->points[end - 1]))
        end--;
    join_words(name, start, end);
    return true;
}

cli_cell cli_cell_of(const char *text) {
    return (cli_cell){text, strlen(text)};
}

bool cli_is_blank(cli_cell cell) {
    for (size_t at = 0; at < cell.length;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)cell.text + at,
                                                 (utf8proc_ssize_t)(cell.length - at), &point);
        if (size <= 0 || !is_space(point))
            return false;
        at += (size_t)size;
    }
    return true;
}

bool cli_same_name(cli_cell cell, const char *name) {
    folded a, b;
    return strcmp(cell.text, name) == 0 ||
           (fold(cell, &a) && fold(cli_cell_of(name), &b) && a.count == b.count &&
            memcmp(a.points, b.points, a.count * sizeof *a.points) == 0);
}

bool cli_match_number(cli_cell cell, double *value) {
    char *end;
    *value = strtod(cell.text, &end);
    return end > cell.text && end[strspn(end, " ")] == '\0' &&
           strspn(cell.text, " 0123456789+-.eE") == cell.length;
}

bool cli_match_boolean(cli_cell cell, bool *value) {
    double number;
    if (cli_match_number(cell, &number)) {
        *value = number == 1;
        return number == 0 || number == 1;
    }
    for (size_t i = 0; i < sizeof boolean_words / sizeof *boolean_words; i++) {
        *value = cli_same_name(cell, boolean_words[i][true]);
        if (*value || cli_same_name(cell, boolean_words[i][false]))
            return true;
    }
    return false;
}

static bool same_number(cli_cell cell, const char *choice) {
    double a, b;
    return cli_match_number(cell, &a) && cli_match_number(cli_cell_of(choice), &b) && a == b;
}

bool cli_match_choice(cli_cell cell, const char *const *choices, size_t count, size_t *index) {
    for (*index = 0; *index < count; ++*index)
        if (strcmp(cell.text, choices[*index]) == 0)
            return true;
    size_t matches = 0;
    for (size_t i = 0; i < count; i++) {
        if (cli_same_name(cell, choices[i]) || same_number(cell, choices[i])) {
            *index = i;
            matches++;
        }
    }
    /* An apostrophe in front is how a cell is kept from being a formula. */
    if (matches == 0 && cell.text[0] == '\'' && cell.text[1] != '\'')
        return cli_match_choice((cli_cell){cell.text + 1, cell.length - 1}, choices, count, index);
    return matches == 1;
}
