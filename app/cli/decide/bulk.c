#include "cli/decide/bulk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "cli/decide/results.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/table/sink.h"
#include "common/clock.h"
#include "common/hash.h"

enum { MAX_BATCH_ROWS = 64, MAX_BATCH_BYTES = 1 << 20 };

/* Batches are sized to take about this long, which bounds what a kill wastes. */
#define BATCH_SECONDS 2.0
#define SAVE_SECONDS 1.0

/* A row that waits for its outcome. */
typedef struct entry {
    uint64_t line;
    cli_writer carried;
    cli_writer text; /* or, in a bad row, its fault */
    bool bad;
} entry;

typedef struct bulk {
    cli_judge *judge;
    const char *name; /* of the input */
    cli_table *table;
    cli_results results;
    cli_sink sink;
    cli_position position; /* after the batch */
    bool ended;

    entry batch[MAX_BATCH_ROWS];
    size_t count, capacity;
    cli_writer lines; /* the batch's results */

    uint64_t resumed_rows;
    double started, saved_at;
} bulk;

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static bool writes_to_terminal(const bulk *b) {
    return !b->sink.name && isatty(STDOUT_FILENO);
}

static cli_format choose_format(const bulk *b) {
    const cli_decide_settings *settings = b->judge->settings;
    const char *suffix = b->sink.name ? strrchr(b->sink.name, '.') : NULL;
    cli_format format;
    if (b->judge->call->json || settings->naive)
        return CLI_JSONL;
    if ((settings->format && cli_find_format(settings->format, &format)) ||
        (suffix && cli_find_format(suffix + 1, &format)))
        return format;
    if (suffix && (strcasecmp(suffix, ".ndjson") == 0 || strcasecmp(suffix, ".json") == 0))
        return CLI_JSONL;
    if (writes_to_terminal(b))
        return CLI_TEXT;
    return cli_table_is_json(b->table) ? CLI_JSONL : CLI_CSV;
}

static void clear_batch(bulk *b) {
    for (size_t i = 0; i < b->count; i++) {
        free(b->batch[i].carried.text.data);
        free(b->batch[i].text.text.data);
    }
    b->count = 0;
}

/* Adds the next row to the batch, if there is one. */
static saker_status read_entry(bulk *b, saker_error *error) {
    cli_row row;
    CLI_TRY(cli_table_next(b->table, &row, error));
    b->ended = !row.line;
    if (b->ended)
        return SAKER_OK;
    entry *added = &b->batch[b->count++];
    *added = (entry){.line = row.line, .bad = row.fault != NULL};
    cli_put_carried(&added->carried, &b->results, &row);
    cli_put_text(&added->text, row.fault ? row.fault : row.named[0].text);
    if (added->carried.failed || added->text.failed)
        return cli_fail_memory(error);
    b->position.rows++;
    b->position.input = hash_string(b->position.input, added->carried.text.data);
    b->position.input = hash_string(b->position.input, added->text.text.data);
    return SAKER_OK;
}

/* Takes the rows that are at hand, so that a slow pipe gets each answer at once. */
static saker_status fill_batch(bulk *b, saker_error *error) {
    size_t bytes = 0;
    do {
        CLI_TRY(read_entry(b, error));
        if (b->ended)
            break;
        bytes += b->batch[b->count - 1].carried.text.length;
    } while (b->count < b->capacity && bytes < MAX_BATCH_BYTES && !cli_table_would_wait(b->table));
    return SAKER_OK;
}

static void put_carried(bulk *b, const entry *row) {
    cli_put(&b->lines, row->carried.text.data, row->carried.text.length);
}

static void put_bad_row(bulk *b, const entry *row, const char *fault) {
    b->position.bad_rows++;
    put_carried(b, row);
    cli_put_fault(&b->lines, &b->results, fault);
    if (!writes_to_terminal(b) || b->results.format != CLI_TEXT)
        cli_note("%s, line %" PRIu64 ": %s", b->name, row->line, fault);
}

static saker_status decide_batch(bulk *b, saker_error *error) {
    saker_text texts[MAX_BATCH_ROWS] = {0};
    saker_decision *decisions[MAX_BATCH_ROWS] = {0};
    saker_error faults[MAX_BATCH_ROWS];
    size_t count = 0;
    for (const entry *row = b->batch; row < b->batch + b->count; row++)
        if (!row->bad)
            texts[count++] = (saker_text){row->text.text.data, row->text.text.length};
    if (count)
        CLI_TRY(saker_decide_batch(b->judge->decider, texts, count, &b->judge->options, decisions,
                                   faults, error));
    size_t next = 0;
    for (const entry *row = b->batch; row < b->batch + b->count; row++) {
        if (row->bad || !decisions[next]) {
            put_bad_row(b, row, row->bad ? row->text.text.data : faults[next].message);
        } else {
            put_carried(b, row);
            cli_put_decision(&b->lines, &b->results, decisions[next]);
            saker_decision_free(decisions[next]);
        }
        next += !row->bad;
    }
    return SAKER_OK;
}

static saker_status generate_batch(bulk *b, saker_error *error) {
    saker_naive_options options = {.size = sizeof options, .cancel = cli_interrupted};
    for (const entry *row = b->batch; row < b->batch + b->count; row++) {
        const cli_text *text = &row->text.text;
        char *json = NULL;
        saker_status status = row->bad
                                  ? SAKER_ERROR_FORMAT
                                  : saker_decide_naive(b->judge->decider, text->data, text->length,
                                                       &options, &json, NULL, error);
        if (status == SAKER_ERROR_FORMAT || status == SAKER_ERROR_LIMIT) {
            put_bad_row(b, row, row->bad ? text->data : error->message);
            continue;
        }
        CLI_TRY(status);
        put_carried(b, row);
        cli_put_members(&b->lines, json);
        saker_free(json);
    }
    return SAKER_OK;
}

static double rate(const bulk *b) {
    return (double)(b->position.rows - b->resumed_rows) / (clock_seconds() - b->started);
}

static void show_progress(const bulk *b) {
    char detail[64];
    snprintf(detail, sizeof detail, "%" PRIu64 " row%s, %.1f a second", b->position.rows,
             plural(b->position.rows), rate(b));
    if (!writes_to_terminal(b))
        cli_progress("deciding", cli_table_fraction(b->table), detail);
}

static saker_status run_batch(bulk *b, saker_error *error) {
    double started = clock_seconds();
    b->lines.text.length = 0;
    CLI_TRY(b->judge->settings->naive ? generate_batch(b, error) : decide_batch(b, error));
    CLI_TRY(cli_sink_write(&b->sink, &b->lines, &b->position, error));
    double now = clock_seconds();
    if (now - started > BATCH_SECONDS)
        b->capacity = (b->count + 1) / 2;
    else if (now - started < BATCH_SECONDS / 2 && b->count == b->capacity)
        b->capacity = 2 * b->count < MAX_BATCH_ROWS ? 2 * b->count : MAX_BATCH_ROWS;
    show_progress(b);
    if (now - b->saved_at < SAVE_SECONDS && !cli_table_would_wait(b->table))
        return SAKER_OK;
    b->saved_at = now;
    return cli_sink_save(&b->sink, error);
}

/* The rows that an earlier run decided are read again, to see that they are the same. */
static saker_status start(bulk *b, saker_error *error) {
    cli_identity identity = {0};
    if (b->sink.staged)
        CLI_TRY(cli_judge_identify(b->judge, &identity, error));
    identity.flags = hash_bytes(identity.flags, &(uint8_t){b->results.format}, 1);
    CLI_TRY(cli_sink_check_identity(&b->sink, &identity, error));
    b->position = (cli_position){.bad_rows = b->sink.done.position.bad_rows,
                                 .input = hash_string(HASH_START, b->results.header.text.data)};
    b->resumed_rows = b->sink.done.position.rows;
    while (b->position.rows < b->resumed_rows && !b->ended) {
        CLI_TRY(read_entry(b, error));
        clear_batch(b);
    }
    CLI_TRY(cli_sink_start(&b->sink, &b->position, &b->results.header, error));
    if (b->resumed_rows)
        cli_note("resuming after %" PRIu64 " row%s", b->resumed_rows, plural(b->resumed_rows));
    b->started = clock_seconds();
    return SAKER_OK;
}

static saker_status run(bulk *b, saker_error *error) {
    const cli_decide_settings *settings = b->judge->settings;
    CLI_TRY(cli_sink_open(&b->sink, settings->out, settings->resume, error));
    CLI_TRY(cli_table_open(settings->input, &settings->column, 1, &b->table, error));
    CLI_TRY(cli_results_plan(&b->results, b->judge, b->table, choose_format(b), error));
    CLI_TRY(cli_judge_load(b->judge, error));
    b->judge->options.best_only = b->results.format != CLI_JSONL && b->results.format != CLI_TEXT;
    CLI_TRY(start(b, error));
    while (!b->ended) {
        CLI_TRY(cli_check_interrupt(error));
        CLI_TRY(fill_batch(b, error));
        if (b->count)
            CLI_TRY(run_batch(b, error));
        clear_batch(b);
    }
    return SAKER_OK;
}

static saker_status conclude(const bulk *b, saker_error *error) {
    uint64_t rows = b->position.rows - b->resumed_rows;
    if (!b->position.rows)
        cli_note("note: %s has no rows", b->name);
    else
        cli_note("%" PRIu64 " row%s in %.1f s, %.1f a second", rows, plural(rows),
                 clock_seconds() - b->started, rate(b));
    if (!b->position.bad_rows)
        return SAKER_OK;
    return cli_fail(error, SAKER_ERROR_FORMAT,
                    "%s: %" PRIu64 " of %" PRIu64
                    " row%s could not be decided; the output says why",
                    b->name, b->position.bad_rows, b->position.rows, plural(b->position.rows));
}

saker_status cli_decide_table(cli_judge *judge, saker_error *error) {
    bulk b = {.judge = judge, .name = cli_input_name(judge->settings->input), .capacity = 1};
    saker_status status = cli_sink_close(&b.sink, run(&b, error), error);
    if (status == SAKER_OK)
        status = conclude(&b, error);
    clear_batch(&b);
    free(b.lines.text.data);
    cli_results_free(&b.results);
    cli_table_close(b.table);
    return status;
}
