#include "cli/flags.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { HELP_COLUMN = 24, HELP_WIDTH = 80, MAX_GUESSED_LENGTH = 32 };

static bool is_made_of(const char *text, const char *characters) {
    return *text && text[strspn(text, characters)] == '\0';
}

static bool is_choice(const char *text, const char *choices) {
    for (const char *choice = choices;; choice++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && memcmp(choice, text, length) == 0)
            return true;
        choice += length;
        if (!*choice)
            return false;
    }
}

/* Decimal only, so that "nan", "0x10", "1,5" and " 1" are all refused. */
static saker_status read_number(const cli_flag *flag, const char *text, double *number,
                                saker_error *error) {
    bool whole = flag->type == CLI_INTEGER;
    char *end;
    *number = strtod(text, &end);
    bool in_range = (flag->above_minimum ? *number > flag->minimum : *number >= flag->minimum) &&
                    *number <= flag->maximum;
    if (is_made_of(text, whole ? "0123456789-" : "0123456789-+.eE") && !*end &&
        (in_range || flag->choices))
        return SAKER_OK;
    return cli_wrong_call(error, "%s takes a %s %s %.10g %s %.10g, not '%s'", flag->name,
                          whole ? "whole number" : "number", flag->above_minimum ? "above" : "from",
                          flag->minimum, flag->above_minimum ? "and at most" : "to", flag->maximum,
                          text);
}

static saker_status read_unsigned(const cli_flag *flag, const char *text, uint64_t *number,
                                  saker_error *error) {
    errno = 0;
    *number = strtoull(text, NULL, 10);
    if (is_made_of(text, "0123456789") && errno == 0)
        return SAKER_OK;
    return cli_wrong_call(error, "%s takes a whole number from 0 to %" PRIu64 ", not '%s'",
                          flag->name, UINT64_MAX, text);
}

/* Such as "512M", "1.5GB" or "4GiB", in powers of 1024. */
static saker_status read_bytes(const cli_flag *flag, const char *text, cli_bytes *bytes,
                               saker_error *error) {
    static const char units[] = "KMGT";
    char *end;
    double size = strtod(text, &end);
    bool is_decimal = end == text + strspn(text, "0123456789.");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        size *= (double)(1ULL << 10 * (unit - units + 1));
        end += 1 + (strcasecmp(end + 1, "iB") == 0);
    }
    if (!is_decimal || (*end && strcasecmp(end, "B") != 0) || size < 1 || size > 0x1p60)
        return cli_wrong_call(error, "%s takes a size such as 512M or 4G, not '%s'", flag->name,
                              text);
    bytes->count = (uint64_t)size;
    return SAKER_OK;
}

saker_status cli_list_add(cli_list *list, const char *text, saker_error *error) {
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->count + 1;
        const char **items = realloc(list->items, capacity * sizeof *items);
        if (!items)
            return cli_fail_memory(error);
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = text;
    return SAKER_OK;
}

static void *field_of(const cli_flag *flag, void *settings) {
    return (char *)settings + flag->offset;
}

saker_status cli_flag_set(const cli_flag *flag, const char *text, void *settings,
                          saker_error *error) {
    void *field = field_of(flag, settings);
    if (flag->type == CLI_SWITCH) {
        *(bool *)field = true;
        return text ? cli_wrong_call(error, "%s takes no value", flag->name) : SAKER_OK;
    }
    if (!text || (!*text && !flag->may_be_empty))
        return cli_wrong_call(error, "%s needs a value: %s %s", flag->name, flag->name,
                              flag->value);
    if (flag->choices && !is_choice(text, flag->choices))
        return cli_wrong_call(error, "%s takes one of %s, not '%s'", flag->name, flag->choices,
                              text);
    double number;
    switch (flag->type) {
    case CLI_INTEGER:
        CLI_TRY(read_number(flag, text, &number, error));
        *(int32_t *)field = (int32_t)number;
        return SAKER_OK;
    case CLI_UNSIGNED: return read_unsigned(flag, text, field, error);
    case CLI_NUMBER: return read_number(flag, text, field, error);
    case CLI_BYTES: return read_bytes(flag, text, field, error);
    case CLI_LIST: return cli_list_add(field, text, error);
    default: *(const char **)field = text; return SAKER_OK;
    }
}

saker_status cli_flags_preset(const cli_flag *flags, void *settings, saker_error *error) {
    for (const cli_flag *flag = flags; flag->name; flag++)
        if (flag->preset)
            CLI_TRY(cli_flag_set(flag, flag->preset, settings, error));
    return SAKER_OK;
}

void cli_flags_release(const cli_flag *flags, void *settings) {
    for (const cli_flag *flag = flags; flag->name; flag++)
        if (flag->type == CLI_LIST)
            free(((cli_list *)field_of(flag, settings))->items);
}

/* Prints words from `column` on, within the help's right-hand column. Returns the new column. */
static int print_wrapped(const char *text, int column) {
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length >= HELP_WIDTH)
            column = printf("\n%*s", HELP_COLUMN, "") - 1;
        column += printf(" %.*s", length, text);
        text += length + (text[length] == ' ');
    }
    return column;
}

void cli_flags_print(const cli_flag *flags) {
    for (const cli_flag *flag = flags; flag->name; flag++) {
        char usage[64], help[512];
        snprintf(usage, sizeof usage, "%s %s", flag->name, flag->value ? flag->value : "");
        snprintf(help, sizeof help, flag->preset ? "%s (%s)" : "%s", flag->help, flag->preset);
        print_wrapped(help, printf("  %-*s", HELP_COLUMN - 2, usage));
        putchar('\n');
    }
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring the case of `word`. */
static size_t edit_distance(const char *word, size_t word_length, const char *name,
                            size_t name_length) {
    size_t cost[MAX_GUESSED_LENGTH + 1][MAX_GUESSED_LENGTH + 1];
    for (size_t i = 0; i <= word_length; i++) {
        for (size_t j = 0; j <= name_length; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0)
                continue;
            bool differs = tolower((unsigned char)word[i - 1]) != name[j - 1];
            cost[i][j] =
                least(cost[i - 1][j - 1] + differs, least(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && word[i - 1] == name[j - 2] && word[i - 2] == name[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[word_length][name_length];
}

void cli_guess_consider(cli_guess *guess, const char *name) {
    size_t word_dashes = least(strspn(guess->word, "-"), guess->length);
    const char *word = guess->word + word_dashes, *bare = name + strspn(name, "-");
    size_t word_length = guess->length - word_dashes, bare_length = strlen(bare);
    if (word_length == 0 || word_length > MAX_GUESSED_LENGTH || bare_length > MAX_GUESSED_LENGTH)
        return;
    size_t distance = edit_distance(word, word_length, bare, bare_length);
    bool starts_alike = strncmp(word, bare, least(word_length, bare_length)) == 0;
    if (starts_alike)
        distance = least(distance, 2);
    bool near = starts_alike || distance <= (word_length + 1) / 3;
    if (near && (!guess->best || distance < guess->distance)) {
        guess->best = name;
        guess->distance = distance;
    }
}
