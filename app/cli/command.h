/* What a command declares, and what it is called with. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "cli/flags.h"

#define CLI_DEFAULT_MODEL "HuggingFaceTB/SmolLM2-1.7B-Instruct"

enum { CLI_DEFAULT_BITS = 4, CLI_MAX_TABLES = 3, CLI_SHARED_TABLES = 4, CLI_MAX_FLAGS = 64 };

/* The shared flags, in groups. Every command accepts them all, so that a script can pass one set
 * to each, and says so if one has no effect on it. */
enum {
    CLI_USES_MODEL = 1,
    CLI_USES_TOKENIZER = 2,
    CLI_USES_WEIGHTS = 4,
    CLI_USES_ALL = CLI_USES_MODEL | CLI_USES_TOKENIZER | CLI_USES_WEIGHTS,
};

typedef struct cli_call {
    const char *model, *tokenizer_file, *template_file, *adapter, *device, *isa, *mla;
    int32_t bits, kv_bits, threads, wave_size;
    cli_bytes memory;
    bool quantize, exact, json, help;

    void *settings;                       /* what the command's own flags filled in */
    const cli_flag *given[CLI_MAX_FLAGS]; /* [given_count], each once */
    size_t given_count;
} cli_call;

typedef struct cli_command {
    const char *name;     /* one word, or two for a subcommand */
    const char *summary;  /* one line for the list of commands */
    const char *operand;  /* set if the model may be named without --model; as the usage shows it */
    const char *details;  /* whole lines for the help */
    const char *examples; /* likewise */
    unsigned uses;        /* CLI_USES_* */

    const cli_flag *tables[CLI_MAX_TABLES]; /* its own flags, which all fill one settings struct */
    size_t settings_size;
    saker_status (*run)(const cli_call *call, saker_error *error);
} cli_command;

extern const cli_command cli_run_command, cli_chat_command, cli_serve_command, cli_decide_command,
    cli_fit_decisions_command, cli_fit_skip_command, cli_tokenize_command, cli_eval_command,
    cli_bench_command, cli_pull_command, cli_list_command, cli_rm_command, cli_info_command,
    cli_pack_command, cli_reference_command;

/* All of them, then NULL. */
extern const cli_command *const cli_commands[];

typedef struct cli_tables {
    const cli_flag *items[CLI_MAX_TABLES + CLI_SHARED_TABLES + 1]; /* ends with NULL */
} cli_tables;

/* The flags that have an effect on a command: its own, then the shared ones. */
cli_tables cli_tables_of(const cli_command *command);

/* Reads the NULL-terminated `arguments`, then runs the command or prints its help. */
saker_status cli_command_execute(const cli_command *command, char *const *arguments,
                                 saker_error *error);

/* Whether the flag `name` was on the command line. */
bool cli_given(const cli_call *call, const char *name);

#endif
