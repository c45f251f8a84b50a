#include "cli/decide/results.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "cli/decide/show.h"
#include "cli/output.h"
#include "cli/table/jsonl.h"
#include "cli/table/labels.h"

#define PREFIX "saker_" /* of an added column whose name is in use */

enum { SHOWN_TEXT_WIDTH = 66 };

/* The columns of a field. */
typedef enum part { VALUE, PROBABILITY, UNSURE, SET, VALID_MASS, PART_COUNT } part;

static const char *const suffixes[PART_COUNT] = {"", "_prob", "_unsure", "_set", "_valid_mass"};

bool cli_find_format(const char *name, cli_format *format) {
    static const char *const names[] = {[CLI_JSONL] = "jsonl",
                                        [CLI_CSV] = "csv",
                                        [CLI_TSV] = "tsv",
                                        [CLI_EXCEL] = "excel",
                                        [CLI_TEXT] = "text"};
    for (cli_format known = 0; known < sizeof names / sizeof *names; known++) {
        if (strcasecmp(name, names[known]) == 0) {
            *format = known;
            return true;
        }
    }
    return false;
}

static bool has_cells(const cli_results *results) {
    return results->format != CLI_JSONL && results->format != CLI_TEXT;
}

static bool has_part(const cli_results *results, part which) {
    const cli_decide_settings *settings = results->judge->settings;
    if (which == UNSURE || which == SET)
        return settings->error_rate > 0;
    return which != VALID_MASS || settings->valid_mass;
}

static void put_cell(cli_writer *out, const cli_results *results, const char *text) {
    cli_put_cell(out, cli_cell_of(text), results->format == CLI_TSV ? '\t' : ',');
}

/* Writes what `piece` holds as a cell, and frees it. */
static void put_piece(cli_writer *out, const cli_results *results, cli_writer *piece) {
    out->failed |= piece->failed;
    put_cell(out, results, piece->text.data ? piece->text.data : "");
    free(piece->text.data);
}

/* In place of the delimiter after the last cell. */
static void end_cells(cli_writer *out) {
    if (!out->failed)
        out->text.data[out->text.length - 1] = '\n';
}

/* Names */

static cli_writer make_name(size_t prefixes, const char *stem, const char *suffix) {
    cli_writer name = {0};
    for (size_t i = 0; i < prefixes; i++)
        cli_put_text(&name, PREFIX);
    cli_put_text(&name, stem);
    cli_put_text(&name, suffix);
    return name;
}

/* Readers, ours among them, take "Is OK" and "is_ok" for the same column. Frees the name. */
static cli_writer simplify(cli_writer name) {
    cli_writer simple = {.failed = name.failed};
    cli_put_text(&simple, "");
    for (size_t i = 0; i < name.text.length; i++) {
        char letter = name.text.data[i];
        if (letter >= 'A' && letter <= 'Z')
            letter += 'a' - 'A';
        if (!strchr(" _-", letter))
            cli_put(&simple, &letter, 1);
    }
    free(name.text.data);
    return simple;
}

/* Each of these two frees the name. */
static bool is_taken(cli_results *results, cli_writer name) {
    name = simplify(name);
    results->taken.failed |= name.failed;
    bool taken =
        !name.failed && json_object_object_get_ex(results->taken.json, name.text.data, NULL);
    free(name.text.data);
    return taken;
}

static void take(cli_results *results, cli_writer name) {
    name = simplify(name);
    results->taken.failed |= name.failed;
    if (!name.failed)
        cli_add_bool(&results->taken, name.text.data, true);
    free(name.text.data);
}

static bool are_free(cli_results *results, size_t prefixes, const char *stem, part parts) {
    for (part which = 0; which < parts; which++)
        if (has_part(results, which) &&
            is_taken(results, make_name(prefixes, stem, suffixes[which])))
            return false;
    return true;
}

/* Adds the first `parts` columns of `stem` to the header. Returns whether they were renamed. */
static bool add_columns(cli_results *results, const char *stem, part parts) {
    size_t prefixes = 0;
    while (!are_free(results, prefixes, stem, parts))
        prefixes++;
    for (part which = 0; which < parts; which++) {
        if (has_part(results, which)) {
            take(results, make_name(prefixes, stem, suffixes[which]));
            cli_writer name = make_name(prefixes, stem, suffixes[which]);
            put_piece(&results->header, results, &name);
        }
    }
    return prefixes > 0;
}

static void plan_cells(cli_results *results) {
    cli_put_text(&results->header, results->format == CLI_EXCEL ? CLI_UTF8_BOM : "");
    for (size_t i = 0; i < results->column_count; i++) {
        take(results, make_name(0, results->columns[i].text, ""));
        put_cell(&results->header, results, results->columns[i].text);
    }
    bool renamed = results->from_json && add_columns(results, "other_keys", 1);
    const saker_field *field;
    for (size_t i = 0; (field = saker_schema_field(results->judge->schema, i)); i++)
        renamed |= add_columns(results, field->name, PART_COUNT);
    renamed |= add_columns(results, "error", 1);
    end_cells(&results->header);
    if (renamed)
        cli_note("note: an added column whose name is in use starts with " PREFIX);
}

static saker_status plan_key(cli_results *results, size_t column, saker_error *error) {
    char numbered[32];
    snprintf(numbered, sizeof numbered, "column_%zu", column + 1);
    const char *stem = results->columns[column].text;
    if (!*stem || json_object_object_get_ex(results->taken.json, stem, NULL))
        stem = numbered;
    cli_writer key = make_name(0, stem, "");
    while (!key.failed && json_object_object_get_ex(results->taken.json, key.text.data, NULL))
        cli_put_text(&key, "_");
    if (key.failed || cli_list_add(&results->keys, key.text.data, error) != SAKER_OK) {
        free(key.text.data);
        return cli_fail_memory(error);
    }
    cli_add_bool(&results->taken, key.text.data, true);
    return SAKER_OK;
}

saker_status cli_results_plan(cli_results *results, const cli_judge *judge, const cli_table *table,
                              cli_format format, saker_error *error) {
    *results = (cli_results){.judge = judge, .format = format};
    results->from_json = cli_table_is_json(table);
    results->columns = cli_table_columns(table, &results->column_count);
    cli_put_text(&results->header, "");
    if (has_cells(results))
        plan_cells(results);
    for (size_t i = 0; format == CLI_JSONL && i < results->column_count; i++)
        CLI_TRY(plan_key(results, i, error));
    return results->header.failed || results->taken.failed ? cli_fail_memory(error) : SAKER_OK;
}

void cli_results_free(cli_results *results) {
    for (size_t i = 0; i < results->keys.count; i++)
        free((char *)results->keys.items[i]);
    free(results->keys.items);
    cli_object_free(&results->taken);
    free(results->header.text.data);
}

/* What a row carries over */

/* Frees the object. */
static void put_object(cli_writer *out, cli_object *object) {
    saker_error ignored;
    const char *text;
    size_t length;
    if (cli_object_text(object, &text, &length, &ignored) == SAKER_OK)
        cli_put(out, text, length);
    else
        out->failed = true;
    cli_object_free(object);
}

static void carry_as_json(cli_writer *out, const cli_results *results, const cli_row *row) {
    cli_object input = {0};
    for (size_t i = 0; row->cells && i < results->column_count; i++)
        if (results->columns[i].length || row->cells[i].length)
            cli_add_text(&input, results->keys.items[i], row->cells[i].text);
    cli_put_format(out, "{\"line\":%" PRIu64 ",\"input\":", row->line);
    if (row->object)
        cli_put(out, row->json.text, row->json.length);
    else
        put_object(out, &input);
    cli_put_text(out, ",");
}

/* The header has the first row's keys, so those that only later rows have share a cell. */
static void carry_members(cli_writer *out, const cli_results *results, json_object *object) {
    saker_error ignored;
    json_object *others = NULL;
    out->failed |= object && json_object_deep_copy(object, &others, NULL) != 0;
    cli_cell cell;
    for (size_t i = 0; i < results->column_count && !out->failed; i++) {
        const char *key = results->columns[i].text;
        out->failed = cli_json_cell(json_object_object_get(object, key), &cell, &ignored);
        put_cell(out, results, out->failed ? "" : cell.text);
        if (others)
            json_object_object_del(others, key);
    }
    cli_writer rest = {0};
    if (others && json_object_object_length(others))
        put_object(&rest, &(cli_object){.json = others});
    else
        json_object_put(others);
    put_piece(out, results, &rest);
}

static void carry_as_title(cli_writer *out, const cli_row *row) {
    size_t width = cli_text_width(row->named[0].text);
    cli_put_format(out, "line %" PRIu64 ": ", row->line);
    cli_put_fitted(out, row->named[0].text, width < SHOWN_TEXT_WIDTH ? width : SHOWN_TEXT_WIDTH);
    cli_put_text(out, "\n");
}

void cli_put_carried(cli_writer *out, const cli_results *results, const cli_row *row) {
    if (results->format == CLI_JSONL)
        carry_as_json(out, results, row);
    else if (results->format == CLI_TEXT)
        carry_as_title(out, row);
    else if (results->from_json)
        carry_members(out, results, row->object);
    else
        for (size_t i = 0; i < results->column_count; i++)
            put_cell(out, results, row->cells[i].text);
}

/* Outcomes */

static void put_part(cli_writer *out, const saker_field *field, const saker_answer *answer,
                     part which) {
    if (which == VALUE)
        cli_put_text(out, field->choices[answer->choice]);
    else if (which == PROBABILITY)
        cli_put_format(out, "%.6f", answer->probabilities[answer->choice]);
    else if (which == UNSURE)
        cli_put_text(out, answer->unsure ? "true" : "false");
    else if (which == SET)
        cli_put_set(out, field, answer, "|");
    else if (!isnan(answer->valid_mass))
        cli_put_format(out, "%.6f", answer->valid_mass);
}

/* Without a decision, the fields' cells are empty. */
static void put_outcome_cells(cli_writer *out, const cli_results *results,
                              const saker_decision *decision, const char *fault) {
    const saker_field *field;
    for (size_t i = 0; (field = saker_schema_field(results->judge->schema, i)); i++) {
        for (part which = 0; which < PART_COUNT; which++) {
            if (!has_part(results, which))
                continue;
            cli_writer piece = {0};
            if (decision)
                put_part(&piece, field, saker_decision_answer(decision, i), which);
            put_piece(out, results, &piece);
        }
    }
    put_cell(out, results, fault);
    end_cells(out);
}

void cli_put_members(cli_writer *out, const char *json_object_text) {
    cli_put_text(out, json_object_text + 1);
    cli_put_text(out, "\n");
}

void cli_put_decision(cli_writer *out, const cli_results *results, const saker_decision *decision) {
    char *json = NULL;
    if (has_cells(results)) {
        put_outcome_cells(out, results, decision, "");
    } else if (results->format == CLI_TEXT) {
        cli_show_decision(out, results->judge->schema, decision);
        cli_put_text(out, "\n");
    } else if (saker_decision_json(decision, &json, NULL, NULL) == SAKER_OK) {
        cli_put_members(out, json);
    } else {
        out->failed = true;
    }
    saker_free(json);
}

void cli_put_fault(cli_writer *out, const cli_results *results, const char *message) {
    if (has_cells(results)) {
        put_outcome_cells(out, results, NULL, message);
    } else if (results->format == CLI_TEXT) {
        cli_put_text(out, "not decided: ");
        cli_put_text(out, message);
        cli_put_text(out, "\n\n");
    } else {
        cli_put_text(out, "\"error\":");
        put_object(out, &(cli_object){.json = json_object_new_string(message)});
        cli_put_text(out, "}\n");
    }
}
