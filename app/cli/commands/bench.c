#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "cli/interrupt.h"
#include "cli/model.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/traffic.h"
#include "common/clock.h"

enum { MAX_TOKENS = 1 << 24, MAX_ROWS = 1024, MAX_REPEATS = 1000 };
enum { WARM_UP_STEPS = 4 };

typedef struct bench_settings {
    int32_t prompt_tokens, gen_tokens, depth, rows, repeat, warm_up;
} bench_settings;

static const cli_flag flags[] = {
    {"--prompt-tokens", "N", "tokens to prefill; 0 skips that part",
     CLI_FIELD(bench_settings, prompt_tokens), .preset = "512", .maximum = MAX_TOKENS},
    {"--gen-tokens", "N", "steps to decode; 0 skips that part",
     CLI_FIELD(bench_settings, gen_tokens), .preset = "128", .maximum = MAX_TOKENS},
    {"--depth", "N", "tokens in each sequence before decoding", CLI_FIELD(bench_settings, depth),
     .preset = "0", .maximum = MAX_TOKENS},
    {"--rows", "N", "sequences that decode together", CLI_FIELD(bench_settings, rows),
     .preset = "1", .minimum = 1, .maximum = MAX_ROWS},
    {"--repeat", "N", "timed runs, of which the median counts", CLI_FIELD(bench_settings, repeat),
     .preset = "3", .minimum = 1, .maximum = MAX_REPEATS},
    {"--warm-up", "N", "most tokens of the untimed prefill that comes first",
     CLI_FIELD(bench_settings, warm_up), .preset = "512", .minimum = 1, .maximum = MAX_TOKENS},
    {0},
};

static const saker_step_options step_options = {.size = sizeof step_options,
                                                .cancel = cli_interrupted};

typedef struct bench {
    const bench_settings *settings;
    cli_model model;
    unsigned short random[3]; /* the state of nrand48 */
    saker_token *tokens;      /* room for the prompt, or for the depth */
    float *logits;            /* [rows][vocabulary] */
    saker_row *rows;          /* [rows], each with a sequence of its own while decoding */
    saker_memory_info timed;  /* with the traffic of the timed runs */
} bench;

/* Runs a part once on `count` tokens or steps, and gives the seconds that count. */
typedef saker_status timed_part(bench *b, int32_t count, double *seconds, saker_error *error);

static saker_token random_token(bench *b) {
    return (saker_token)(nrand48(b->random) % b->model.info.vocabulary);
}

static void draw_tokens(bench *b, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        b->tokens[i] = random_token(b);
}

static saker_status time_prefill(bench *b, int32_t count, double *seconds, saker_error *error) {
    saker_sequence *sequence;
    CLI_TRY(saker_sequence_create(b->model.handle, NULL, &sequence, error));
    draw_tokens(b, count);
    double start = clock_seconds();
    saker_status status =
        saker_sequence_append(sequence, b->tokens, (size_t)count, b->logits, &step_options, error);
    *seconds = clock_seconds() - start;
    saker_sequence_free(sequence);
    return status;
}

/* Each row gets tokens of its own: forks would share their state, and so read less memory.
 * Gives the tokens prefilled in a second, if there are any. */
static saker_status prepare_rows(bench *b, double *rate, saker_error *error) {
    int32_t depth = b->settings->depth, warm_up = b->settings->warm_up;
    double unused;
    if (depth && !b->settings->prompt_tokens)
        CLI_TRY(time_prefill(b, depth < warm_up ? depth : warm_up, &unused, error));
    double start = clock_seconds();
    for (int32_t i = 0; i < b->settings->rows; i++) {
        saker_row *row = &b->rows[i];
        row->logits = b->logits + (size_t)i * (size_t)b->model.info.vocabulary;
        CLI_TRY(saker_sequence_create(b->model.handle, NULL, &row->sequence, error));
        draw_tokens(b, depth);
        if (depth)
            CLI_TRY(saker_sequence_append(row->sequence, b->tokens, (size_t)depth, row->logits,
                                          &step_options, error));
    }
    if (depth)
        *rate = (double)depth * b->settings->rows / (clock_seconds() - start);
    return SAKER_OK;
}

static saker_status time_decode(bench *b, int32_t count, double *seconds, saker_error *error) {
    size_t rows = (size_t)b->settings->rows;
    for (size_t i = 0; i < rows; i++)
        CLI_TRY(saker_sequence_rewind(b->rows[i].sequence, (size_t)b->settings->depth,
                                      &step_options, error));
    double start = clock_seconds();
    for (int32_t step = 0; step < count; step++) {
        for (size_t i = 0; i < rows; i++)
            b->rows[i].token = random_token(b);
        CLI_TRY(saker_step(b->model.handle, b->rows, rows, sizeof *b->rows, &step_options, error));
    }
    *seconds = clock_seconds() - start;
    return SAKER_OK;
}

static int compare_seconds(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Gives the count done in a second, by the median run after a warm-up. */
static saker_status measure(bench *b, const char *name, timed_part *part, int32_t count,
                            int32_t warm_up_count, double *rate, saker_error *error) {
    int32_t repeat = b->settings->repeat;
    double seconds[MAX_REPEATS];
    cli_progress(name, 0, "");
    CLI_TRY(part(b, count < warm_up_count ? count : warm_up_count, seconds, error));
    saker_memory_info before = cli_memory_now(b->model.handle);
    for (int32_t run = 0; run < repeat; run++) {
        CLI_TRY(part(b, count, &seconds[run], error));
        cli_progress(name, (run + 1.0) / repeat, "");
    }
    saker_expert_traffic prefill = b->timed.prefill;
    b->timed = cli_memory_since(b->model.handle, &before);
    if (part == time_decode)
        b->timed.prefill = prefill;
    qsort(seconds, (size_t)repeat, sizeof *seconds, compare_seconds);
    *rate = count / ((seconds[(repeat - 1) / 2] + seconds[repeat / 2]) / 2);
    return SAKER_OK;
}

/* On Linux, getrusage also counts what the parent held when it forked; the status file does not. */
static uint64_t peak_resident_bytes(void) {
    static const char key[] = "VmHWM:";
    uint64_t kibibytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (status) {
        for (char line[256]; fgets(line, sizeof line, status);)
            if (strncmp(line, key, strlen(key)) == 0)
                kibibytes = strtoull(line + strlen(key), NULL, 10);
        fclose(status);
    }
    struct rusage usage;
    if (kibibytes || getrusage(RUSAGE_SELF, &usage) != 0)
        return kibibytes * 1024;
#ifdef __APPLE__
    return (uint64_t)usage.ru_maxrss;
#else
    return (uint64_t)usage.ru_maxrss * 1024;
#endif
}

static saker_status measure_and_print(bench *b, bool json, saker_error *error) {
    const bench_settings *settings = b->settings;
    double prefill_rate = NAN, depth_rate = NAN, step_rate = NAN;
    if (settings->prompt_tokens)
        CLI_TRY(measure(b, "prefill", time_prefill, settings->prompt_tokens, settings->warm_up,
                        &prefill_rate, error));
    CLI_TRY(prepare_rows(b, &depth_rate, error));
    if (settings->gen_tokens)
        CLI_TRY(measure(b, "decode", time_decode, settings->gen_tokens, WARM_UP_STEPS, &step_rate,
                        error));
    cli_object result = {0};
    cli_add_number(&result, "prefill_tps", prefill_rate);
    cli_add_number(&result, "depth_tps", depth_rate);
    cli_add_number(&result, "decode_tps", step_rate * settings->rows);
    cli_add_count(&result, "prompt_tokens", settings->prompt_tokens);
    cli_add_count(&result, "gen_tokens", settings->gen_tokens);
    cli_add_count(&result, "depth", settings->depth);
    cli_add_count(&result, "rows", settings->rows);
    cli_add_count(&result, "repeat", settings->repeat);
    cli_add_count(&result, "threads", b->model.info.threads);
    cli_add_text(&result, "isa", b->model.info.isa);
    cli_add_count(&result, "weight_bytes", b->model.info.weight_bytes);
    cli_add_count(&result, "peak_rss_bytes", peak_resident_bytes());
    if (json)
        cli_add_traffic(&result, &b->timed);
    cli_note_traffic(&b->timed);
    return cli_print_object(&result, json, error);
}

static saker_status run_bench(const cli_call *call, saker_error *error) {
    const bench_settings *settings = call->settings;
    bench b = {.settings = settings, .random = {1, 2, 3}};
    CLI_TRY(cli_load_model(call, &b.model, error));
    size_t rows = (size_t)settings->rows;
    b.tokens =
        calloc((size_t)settings->prompt_tokens + (size_t)settings->depth + 1, sizeof *b.tokens);
    b.logits = calloc(rows * (size_t)b.model.info.vocabulary, sizeof *b.logits);
    b.rows = calloc(rows, sizeof *b.rows);
    saker_status status = b.tokens && b.logits && b.rows ? measure_and_print(&b, call->json, error)
                                                         : cli_fail_memory(error);
    for (size_t i = 0; b.rows && i < rows; i++)
        saker_sequence_free(b.rows[i].sequence);
    free(b.rows);
    free(b.logits);
    free(b.tokens);
    saker_model_free(b.model.handle);
    return status;
}

const cli_command cli_bench_command = {
    .name = "bench",
    .summary = "measure prefill and decode speed",
    .details = "Measures tokens a second on seeded random tokens: the prefill of an empty\n"
               "sequence, then decoding at a depth, with all rows counted together.\n",
    .examples = "  saker bench\n"
                "  saker bench --prompt-tokens 0 --depth 4096\n"
                "  saker bench --rows 8 --threads 4 --json\n",
    .uses = CLI_USES_MODEL | CLI_USES_WEIGHTS,
    .tables = {flags},
    .settings_size = sizeof(bench_settings),
    .run = run_bench,
};
