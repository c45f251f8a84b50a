#include "cli/fit/examples.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/table/labels.h"

enum { MOST_STRAYS = 50 };

void cli_skip_example(cli_examples *examples, uint64_t line, const char *reason) {
    cli_note("%s, line %" PRIu64 ": skipped: %s", examples->name, line, reason);
    examples->skipped_rows++;
}

typedef struct reading {
    const saker_schema *schema;
    cli_examples *examples;
    struct stray { /* a label that is no choice */
        const saker_field *field;
        char text[128];
        uint64_t first_line;
        size_t count;
    } strays[MOST_STRAYS];
    size_t stray_count;
} reading;

static void count_stray(reading *self, const saker_field *field, cli_cell cell, uint64_t line) {
    self->examples->unknown_labels++;
    for (struct stray *stray = self->strays; stray < self->strays + self->stray_count; stray++)
        if (stray->field == field && strncmp(stray->text, cell.text, sizeof stray->text - 1) == 0) {
            stray->count++;
            return;
        }
    if (self->stray_count == MOST_STRAYS)
        return;
    struct stray *added = &self->strays[self->stray_count++];
    *added = (struct stray){.field = field, .first_line = line, .count = 1};
    snprintf(added->text, sizeof added->text, "%s", cell.text);
}

static void note_strays(const reading *self) {
    size_t unlisted = self->examples->unknown_labels;
    for (const struct stray *stray = self->strays; stray < self->strays + self->stray_count;
         stray++) {
        cli_note("%s, line %" PRIu64 ": \"%s\" is not a choice of \"%s\", and counts as no label "
                 "in %zu row%s",
                 self->examples->name, stray->first_line, stray->text, stray->field->name,
                 stray->count, stray->count == 1 ? "" : "s");
        unlisted -= stray->count;
    }
    if (unlisted)
        cli_note("%s: other labels that are not choices: %zu", self->examples->name, unlisted);
}

static int32_t read_label(reading *self, const cli_row *row, size_t index) {
    const saker_field *field = saker_schema_field(self->schema, index);
    cli_cell cell = row->named[1 + index];
    size_t choice;
    bool value;
    if (cli_is_blank(cell))
        return SAKER_NO_LABEL;
    if (field->type == SAKER_FIELD_BOOLEAN && cli_match_boolean(cell, &value))
        return value ? 0 : 1;
    if (cli_match_choice(cell, field->choices, field->choice_count, &choice))
        return (int32_t)choice;
    count_stray(self, field, cell, row->line);
    return SAKER_NO_LABEL;
}

static bool make_room(cli_examples *examples, size_t fields) {
    if (examples->count < examples->capacity)
        return true;
    size_t capacity = 2 * examples->capacity + 64;
    saker_text *texts = realloc(examples->texts, capacity * sizeof *texts);
    examples->texts = texts ? texts : examples->texts;
    int32_t *labels = realloc(examples->labels, capacity * fields * sizeof *labels);
    examples->labels = labels ? labels : examples->labels;
    uint64_t *lines = realloc(examples->lines, capacity * sizeof *lines);
    examples->lines = lines ? lines : examples->lines;
    if (texts && labels && lines)
        examples->capacity = capacity;
    return examples->count < examples->capacity;
}

/* A row without any label is passed over, so a table may be labelled only in part. */
static saker_status add_row(reading *self, const cli_row *row, saker_error *error) {
    cli_examples *examples = self->examples;
    size_t fields = saker_schema_field_count(self->schema);
    if (!make_room(examples, fields))
        return cli_fail_memory(error);
    int32_t *labels = examples->labels + examples->count * fields;
    bool labelled = false;
    for (size_t f = 0; f < fields; f++) {
        labels[f] = read_label(self, row, f);
        labelled |= labels[f] != SAKER_NO_LABEL;
    }
    if (!labelled)
        return SAKER_OK;
    if (examples->count == SAKER_MAX_EXAMPLES)
        return cli_fail(error, SAKER_ERROR_LIMIT,
                        "%s, line %" PRIu64
                        ": a fit is limited to %d labelled rows; give it a sample",
                        examples->name, row->line, SAKER_MAX_EXAMPLES);
    char *text = strdup(row->named[0].text);
    if (!text)
        return cli_fail_memory(error);
    examples->texts[examples->count] = (saker_text){text, row->named[0].length};
    examples->lines[examples->count++] = row->line;
    return SAKER_OK;
}

static saker_status read_rows(reading *self, cli_table *table, saker_error *error) {
    for (cli_row row;;) {
        CLI_TRY(cli_check_interrupt(error));
        CLI_TRY(cli_table_next(table, &row, error));
        if (!row.line)
            return SAKER_OK;
        if (row.fault)
            cli_skip_example(self->examples, row.line, row.fault);
        else
            CLI_TRY(add_row(self, &row, error));
    }
}

/* The fit checks the counts too, but only once the model has been loaded. */
static saker_status check_labels(const cli_table *table, const saker_schema *schema,
                                 const cli_examples *examples, saker_error *error) {
    size_t fields = saker_schema_field_count(schema);
    for (size_t f = 0; f < fields; f++) {
        const char *name = saker_schema_field(schema, f)->name;
        if (!cli_table_has(table, 1 + f))
            return cli_fail(error, SAKER_ERROR_FORMAT,
                            "%s has no column or key \"%s\" with that field's labels",
                            examples->name, name);
        size_t count = 0;
        for (size_t i = 0; i < examples->count; i++)
            count += examples->labels[i * fields + f] != SAKER_NO_LABEL;
        if (count < SAKER_MIN_EXAMPLES)
            return cli_fail(error, SAKER_ERROR_LIMIT,
                            "%s: field \"%s\" needs at least %d labelled rows, and has %zu",
                            examples->name, name, SAKER_MIN_EXAMPLES, count);
    }
    return SAKER_OK;
}

saker_status cli_read_examples(const char *path, const char *column, const saker_schema *schema,
                               cli_examples *examples, saker_error *error) {
    const char *names[1 + SAKER_MAX_FIELDS] = {column};
    size_t fields = saker_schema_field_count(schema);
    for (size_t f = 0; f < fields; f++) {
        names[1 + f] = saker_schema_field(schema, f)->name;
        if (strcmp(names[1 + f], column) == 0)
            return cli_wrong_call(
                error, "\"%s\" is a field, so name the text's column with --column", column);
    }
    cli_table *table;
    CLI_TRY(cli_table_open(path, names, 1 + fields, &table, error));
    reading self = {.schema = schema, .examples = examples};
    saker_status status = read_rows(&self, table, error);
    note_strays(&self);
    if (status == SAKER_OK)
        status = check_labels(table, schema, examples, error);
    cli_table_close(table);
    return status;
}

void cli_examples_free(cli_examples *examples) {
    for (size_t i = 0; i < examples->count; i++)
        free((char *)examples->texts[i].data);
    free(examples->texts);
    free(examples->labels);
    free(examples->lines);
}
