#include "cli/command.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/output.h"

static const cli_flag model_flags[] = {
    {"--model", "M",
     "a repo id (org/name[:tag][@revision]), a folder, or a .gguf or .saker file "
     "(SAKER_MODEL, else " CLI_DEFAULT_MODEL " at 4 bits)",
     CLI_FIELD(cli_call, model)},
    {0},
};

static const cli_flag tokenizer_flags[] = {
    {"--tokenizer", "FILE", "a tokenizer.json in place of the model's own",
     CLI_FIELD(cli_call, tokenizer_file)},
    {"--template", "FILE", "a Jinja chat template in place of the model's own",
     CLI_FIELD(cli_call, template_file)},
    {0},
};

static const cli_flag weight_flags[] = {
    {"--quantize", NULL, "quantize float weights to 4 bits", CLI_FIELD(cli_call, quantize)},
    {"--bits", "N", "quantize them to 2, 3, 4, 5, 6 or 8 bits", CLI_FIELD(cli_call, bits),
     .choices = "2|3|4|5|6|8"},
    {"--adapter", "DIR", "a LoRA adapter from PEFT or MLX: a folder or a repo id",
     CLI_FIELD(cli_call, adapter)},
    {"--exact", NULL, "f32 activations and cache, to compare with a reference",
     CLI_FIELD(cli_call, exact)},
    {"--kv-bits", "N", "precision of the attention cache: 16 or 8 (16)",
     CLI_FIELD(cli_call, kv_bits), .choices = "16|8"},
    {"--mla", "FORM", "the form of latent attention: absorbed or rebuilt (absorbed)",
     CLI_FIELD(cli_call, mla), .choices = "absorbed|rebuilt"},
    {"--memory", "SIZE",
     "a budget such as 4G; experts that do not fit stream from disk (90% of what is free)",
     CLI_FIELD(cli_call, memory)},
    {"--wave-size", "N", "most experts that are read or run together (64)",
     CLI_FIELD(cli_call, wave_size), .minimum = 1, .maximum = 4096},
    {"--device", "NAME", "where the model runs: cpu or gpu (cpu)", CLI_FIELD(cli_call, device),
     .choices = "cpu|gpu"},
    {"--threads", "N", "threads to compute on (all that are allowed)", CLI_FIELD(cli_call, threads),
     .minimum = 1, .maximum = 1024},
    {"--isa", "NAME", "ref, avx2, avx512bw, avxvnni, avx512, avx512bf16, neon or i8mm (the best)",
     CLI_FIELD(cli_call, isa)},
    {0},
};

static const cli_flag general_flags[] = {
    {"--json", NULL, "print the result as one JSON object", CLI_FIELD(cli_call, json)},
    {"--help", NULL, "print this help", CLI_FIELD(cli_call, help)},
    {0},
};

/* A table of flags, and the struct that it fills. */
typedef struct flag_group {
    const cli_flag *flags;
    void *settings;
    bool used;
} flag_group;

typedef struct parser {
    const cli_command *command;
    cli_call call;
    flag_group groups[CLI_MAX_TABLES + CLI_SHARED_TABLES];
    size_t group_count;
} parser;

static void add_group(parser *p, const cli_flag *flags, void *settings, bool used) {
    if (flags)
        p->groups[p->group_count++] = (flag_group){flags, settings, used};
}

static void add_groups(parser *p) {
    const cli_command *command = p->command;
    for (size_t i = 0; i < CLI_MAX_TABLES; i++)
        add_group(p, command->tables[i], p->call.settings, true);
    add_group(p, model_flags, &p->call, command->uses & CLI_USES_MODEL);
    add_group(p, tokenizer_flags, &p->call, command->uses & CLI_USES_TOKENIZER);
    add_group(p, weight_flags, &p->call, command->uses & CLI_USES_WEIGHTS);
    add_group(p, general_flags, &p->call, true);
}

cli_tables cli_tables_of(const cli_command *command) {
    parser p = {.command = command};
    add_groups(&p);
    cli_tables tables = {0};
    for (size_t i = 0, count = 0; i < p.group_count; i++)
        if (p.groups[i].used)
            tables.items[count++] = p.groups[i].flags;
    return tables;
}

bool cli_given(const cli_call *call, const char *name) {
    for (size_t i = 0; i < call->given_count; i++)
        if (strcmp(call->given[i]->name, name) == 0)
            return true;
    return false;
}

/* Finds the flag that the first `length` bytes of `word` name. */
static saker_status find_flag(const parser *p, const char *word, size_t length,
                              const flag_group **group, const cli_flag **flag, saker_error *error) {
    cli_guess guess = {.word = word, .length = length};
    for (*group = p->groups; *group < p->groups + p->group_count; ++*group) {
        for (*flag = (*group)->flags; (*flag)->name; ++*flag) {
            if (strlen((*flag)->name) == length && memcmp((*flag)->name, word, length) == 0)
                return SAKER_OK;
            if ((*group)->used)
                cli_guess_consider(&guess, (*flag)->name);
        }
    }
    if (guess.best)
        return cli_wrong_call(error, "unknown flag %.*s; did you mean %s?", (int)length, word,
                              guess.best);
    return cli_wrong_call(error, "unknown flag %.*s; see 'saker %s --help'", (int)length, word,
                          p->command->name);
}

/* Reads the flag at `*cursor`, and moves past it and its value. */
static saker_status read_flag(parser *p, char *const **cursor, saker_error *error) {
    const char *word = *(*cursor)++;
    if (strcmp(word, "-h") == 0)
        word = "--help";
    size_t length = strcspn(word, "=");
    const flag_group *group;
    const cli_flag *flag;
    CLI_TRY(find_flag(p, word, length, &group, &flag, error));
    const char *value = word[length] == '=' ? word + length + 1 : NULL;
    if (!value && flag->type != CLI_SWITCH && **cursor)
        value = *(*cursor)++;
    if (!cli_given(&p->call, flag->name) && p->call.given_count < CLI_MAX_FLAGS)
        p->call.given[p->call.given_count++] = flag;
    return cli_flag_set(flag, value, group->settings, error);
}

static saker_status read_arguments(parser *p, char *const *cursor, saker_error *error) {
    const char *operand = NULL;
    while (*cursor && !p->call.help) {
        if (**cursor == '-')
            CLI_TRY(read_flag(p, &cursor, error));
        else if (p->command->operand && !operand)
            operand = *cursor++;
        else
            return cli_wrong_call(error, "unexpected argument '%s'; see 'saker %s --help'", *cursor,
                                  p->command->name);
    }
    if (operand && p->call.model)
        return cli_wrong_call(error, "two models are named: '%s' and '%s'", operand, p->call.model);
    return operand ? cli_flag_set(model_flags, operand, &p->call, error) : SAKER_OK;
}

static void print_help(const parser *p) {
    const cli_command *command = p->command;
    printf("Usage: saker %s%s%s [flags]\n\n%s\nFlags, with defaults in brackets:\n", command->name,
           command->operand ? " " : "", command->operand ? command->operand : "", command->details);
    for (size_t i = 0; i < p->group_count; i++)
        if (p->groups[i].used)
            cli_flags_print(p->groups[i].flags);
    printf("\nExamples:\n%s", command->examples);
}

static saker_status parse_and_run(parser *p, char *const *arguments, saker_error *error) {
    for (size_t i = 0; i < p->group_count; i++)
        CLI_TRY(cli_flags_preset(p->groups[i].flags, p->groups[i].settings, error));
    CLI_TRY(read_arguments(p, arguments, error));
    if (p->call.help) {
        print_help(p);
        return SAKER_OK;
    }
    for (size_t i = 0; i < p->group_count; i++)
        for (const cli_flag *flag = p->groups[i].flags; flag->name; flag++)
            if (!p->groups[i].used && cli_given(&p->call, flag->name))
                cli_note("note: %s has no effect on %s", flag->name, p->command->name);
    return p->command->run(&p->call, error);
}

saker_status cli_command_execute(const cli_command *command, char *const *arguments,
                                 saker_error *error) {
    void *settings = calloc(1, command->settings_size + 1);
    if (!settings)
        return cli_fail_memory(error);
    parser p = {.command = command, .call.settings = settings};
    add_groups(&p);

    saker_status status = parse_and_run(&p, arguments, error);
    for (size_t i = 0; i < p.group_count; i++)
        cli_flags_release(p.groups[i].flags, p.groups[i].settings);
    free(settings);
    return status;
}
