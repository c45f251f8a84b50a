/* Flags as tables, from which come both the parsing and the help. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "cli/failure.h"

/* The values of a flag that adds up when it is repeated. */
typedef struct cli_list {
    const char **items; /* [count]; the strings are borrowed */
    size_t count, capacity;
} cli_list;

saker_status cli_list_add(cli_list *list, const char *text, saker_error *error);

/* The value of a flag that takes a size, such as 4G. */
typedef struct cli_bytes {
    uint64_t count;
} cli_bytes;

typedef enum cli_flag_type {
    CLI_SWITCH,
    CLI_INTEGER,
    CLI_UNSIGNED,
    CLI_NUMBER,
    CLI_BYTES,
    CLI_STRING,
    CLI_LIST,
} cli_flag_type;

/* A table of flags ends with {0}. */
typedef struct cli_flag {
    const char *name;  /* with its dashes */
    const char *value; /* what the help calls the value; NULL for a switch */
    const char *help;
    cli_flag_type type; /* these two are set by CLI_FIELD */
    size_t offset;

    const char *preset;      /* the default, as it would be typed; NULL leaves the field zero */
    const char *choices;     /* the values allowed, as "a|b"; NULL allows any */
    double minimum, maximum; /* of an integer or a number */
    bool above_minimum;      /* the minimum itself is not allowed */
    bool may_be_empty;       /* of a string */
} cli_flag;

/* Names the member of a settings struct that a flag fills, whose C type decides how it is read. */
// clang-format off
#define CLI_FIELD(settings, member)                                                                \
    .offset = offsetof(settings, member),                                                          \
    .type = _Generic(((settings *)NULL)->member,                                                   \
                     bool: CLI_SWITCH, int32_t: CLI_INTEGER, uint64_t: CLI_UNSIGNED,               \
                     double: CLI_NUMBER, const char *: CLI_STRING, cli_list: CLI_LIST,               \
                     cli_bytes: CLI_BYTES)
// clang-format on

/* Checks `text`, which is NULL for a switch, and stores it in `settings`. */
saker_status cli_flag_set(const cli_flag *flag, const char *text, void *settings,
                          saker_error *error);

saker_status cli_flags_preset(const cli_flag *flags, void *settings, saker_error *error);
void cli_flags_release(const cli_flag *flags, void *settings);
void cli_flags_print(const cli_flag *flags);

/* Finds the name that a mistyped word is likeliest to stand for. Starts with only the word set. */
typedef struct cli_guess {
    const char *word; /* [length] */
    size_t length;
    const char *best; /* NULL while no name is near */
    size_t distance;
} cli_guess;

void cli_guess_consider(cli_guess *guess, const char *name);

#endif
