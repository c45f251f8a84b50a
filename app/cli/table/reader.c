#include "cli/table/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/output.h"
#include "cli/table/jsonl.h"
#include "cli/table/labels.h"
#include "cli/table/layout.h"

#define DAMAGED "it holds bytes that are not text in the file's encoding"
#define HAS_NUL "it holds a NUL character"

typedef struct named_column {
    bool seen;
    size_t index; /* CSV */
} named_column;

struct cli_table {
    cli_source source;
    cli_layout layout;
    cli_encoding encoding;
    bool noted_encoding;
    const char *const *names; /* [name_count] */
    size_t name_count;
    named_column *found; /* [name_count] */
    cli_record header;
    json_object *first_object; /* JSON Lines: owns the header's cells */

    /* What the latest row borrows. */
    cli_cell *named; /* [name_count] */
    cli_record record;
    cli_text line;
    json_object *object;
    server_fault fault;
};

#define SET_FAULT(table, ...) fault_set(&(table)->fault, 400, NULL, __VA_ARGS__)

/* CSV */

static saker_status find_column(cli_table *table, size_t name, saker_error *error) {
    size_t alike = 0, exact = 0;
    for (size_t i = 0; i < table->header.count; i++) {
        bool is_exact = strcmp(table->header.cells[i].text, table->names[name]) == 0;
        if (is_exact || (!exact && cli_same_name(table->header.cells[i], table->names[name]))) {
            table->found[name] = (named_column){true, i};
            alike++;
        }
        exact += is_exact;
    }
    if (exact > 1 || (!exact && alike > 1))
        return cli_fail(error, SAKER_ERROR_FORMAT, "%s has more than one column named '%s'",
                        table->source.name, table->names[name]);
    return SAKER_OK;
}

static saker_status read_header(cli_table *table, saker_error *error) {
    cli_source *source = &table->source;
    cli_source_advance(source, table->layout.header_start);
    if (table->layout.title_lines)
        cli_note("note: the header of %s is line %" PRIu64 "; what is above it is left out",
                 source->name, source->line);
    cli_dialect dialect = {.delimiter = table->layout.dialect.delimiter, .padded = true};
    CLI_TRY(cli_split_record(source, 0, dialect, 0, &table->encoding, &table->header, error));
    cli_source_advance(source, table->header.end);
    if (table->header.count > CLI_MAX_COLUMNS)
        return cli_fail(error, SAKER_ERROR_LIMIT, "%s has more than the limit of %d columns",
                        source->name, CLI_MAX_COLUMNS);
    for (size_t name = 0; name < table->name_count; name++)
        CLI_TRY(find_column(table, name, error));
    return SAKER_OK;
}

static saker_status split(cli_table *table, size_t from, bool one_line, saker_error *error) {
    cli_dialect dialect = table->layout.dialect;
    dialect.one_line = one_line;
    return cli_split_record(&table->source, from, dialect, table->header.count, &table->encoding,
                            &table->record, error);
}

/* A stray quote in a later row can close an open one. The sign is a record that does not fit the
 * header, while one that starts on its second line does. */
static saker_status split_row(cli_table *table, saker_error *error) {
    const cli_record *record = &table->record;
    CLI_TRY(split(table, 0, false, error));
    if (!record->spans_lines || (record->count == table->header.count && !record->open_quote))
        return SAKER_OK;
    size_t second_line;
    CLI_TRY(cli_source_find_line(&table->source, 0, &second_line, error));
    CLI_TRY(split(table, second_line, false, error));
    return split(table, 0, record->count == table->header.count, error);
}

static saker_status read_csv_row(cli_table *table, cli_row *row, bool *blank, saker_error *error) {
    const cli_record *record = &table->record;
    size_t width = table->header.count;
    CLI_TRY(split_row(table, error));
    if (record->open_quote)
        SET_FAULT(table, "a quote is not closed at the end of its cell");
    if (cli_count_filled(record, width))
        SET_FAULT(table, "it has %zu cells, and the header has %zu", record->count, width);
    if (record->damaged || record->has_nul)
        SET_FAULT(table, record->damaged ? DAMAGED : HAS_NUL);
    for (size_t name = 0; name < table->name_count; name++)
        if (table->found[name].seen)
            table->named[name] = record->cells[table->found[name].index];
    row->cells = record->cells;
    row->cell_count = record->count > width ? record->count : width;
    *blank = !cli_count_filled(record, 0);
    cli_source_advance(&table->source, record->end);
    return SAKER_OK;
}

/* JSON Lines */

/* Parses the line from `from` to `end`. Without an object there is a fault, or a blank line. */
static saker_status parse_line(cli_table *table, size_t from, size_t end, saker_error *error) {
    const char *text = cli_source_text(&table->source);
    from += strncmp(text + from, CLI_UTF8_BOM, strlen(CLI_UTF8_BOM)) ? 0 : strlen(CLI_UTF8_BOM);
    from += strspn(text + from, " \t");
    while (end > from && (text[end - 1] == ' ' || text[end - 1] == '\t' || text[end - 1] == '\n'))
        end--;
    cli_text *line = &table->line;
    line->length = 0;
    bool damaged;
    CLI_TRY(cli_text_append(line, text + from, end - from, table->source.name, error));
    CLI_TRY(cli_make_utf8(line, &table->encoding, &damaged, error));
    if (damaged)
        SET_FAULT(table, DAMAGED);
    if (damaged || line->length == 0)
        return SAKER_OK;
    return cli_parse_json_line((cli_cell){line->data, line->length}, &table->object, &table->fault,
                               error);
}

static saker_status read_first_keys(cli_table *table, saker_error *error) {
    size_t end = 0;
    for (size_t lines = 0; !table->object && lines <= CLI_MAX_TITLE_LINES; lines++) {
        size_t from = end;
        CLI_TRY(cli_source_find_line(&table->source, from, &end, error));
        if (!end)
            break;
        table->fault.status = 0;
        CLI_TRY(parse_line(table, from, end, error));
    }
    table->encoding = table->source.unicode ? CLI_UNICODE : CLI_ASCII;
    if (!table->object)
        return SAKER_OK;
    table->first_object = json_object_get(table->object);
    cli_record *header = &table->header;
    header->cells = calloc((size_t)json_object_object_length(table->object) + 1, sizeof(cli_cell));
    if (!header->cells)
        return cli_fail_memory(error);
    json_object_object_foreach(table->object, key, value) {
        (void)value;
        if (header->count < CLI_MAX_COLUMNS)
            header->cells[header->count++] = cli_cell_of(key);
    }
    return SAKER_OK;
}

static saker_status read_member(cli_table *table, size_t name, saker_error *error) {
    json_object *value = NULL;
    bool present = cli_find_member(table->object, table->names[name], &value);
    bool is_string = json_object_is_type(value, json_type_string);
    table->found[name].seen |= present;
    CLI_TRY(cli_json_cell(value, &table->named[name], error));
    if (name == 0 && !present)
        SET_FAULT(table, "it has no '%s'", table->names[0]);
    if (name == 0 && value && !is_string)
        SET_FAULT(table, "'%s' is not a string", table->names[0]);
    if (is_string && table->named[name].length < (size_t)json_object_get_string_len(value))
        SET_FAULT(table, HAS_NUL);
    return SAKER_OK;
}

static saker_status read_json_row(cli_table *table, cli_row *row, bool *blank, saker_error *error) {
    size_t end;
    CLI_TRY(cli_source_find_line(&table->source, 0, &end, error));
    if (end)
        CLI_TRY(parse_line(table, 0, end, error));
    cli_source_advance(&table->source, end);
    *blank = !table->object;
    if (*blank)
        return SAKER_OK;
    row->object = table->object;
    row->json = (cli_cell){table->line.data, table->line.length};
    for (size_t name = 0; name < table->name_count; name++)
        CLI_TRY(read_member(table, name, error));
    return SAKER_OK;
}

/* Both */

static saker_status start(cli_table *table, const char *path, saker_error *error) {
    CLI_TRY(cli_source_open(&table->source, path, error));
    table->found = calloc(table->name_count, sizeof *table->found);
    table->named = calloc(table->name_count, sizeof *table->named);
    if (!table->found || !table->named)
        return cli_fail_memory(error);
    table->encoding = table->source.unicode ? CLI_UNICODE : CLI_ASCII;
    CLI_TRY(cli_find_layout(&table->source, table->names[0], &table->layout, error));
    return table->layout.is_json ? read_first_keys(table, error) : read_header(table, error);
}

saker_status cli_table_open(const char *path, const char *const *names, size_t name_count,
                            cli_table **table, saker_error *error) {
    *table = calloc(1, sizeof **table);
    if (!*table)
        return cli_fail_memory(error);
    (*table)->names = names;
    (*table)->name_count = name_count;
    saker_status status = start(*table, path, error);
    if (status != SAKER_OK) {
        cli_table_close(*table);
        *table = NULL;
    }
    return status;
}

void cli_table_close(cli_table *table) {
    if (!table)
        return;
    cli_source_close(&table->source);
    cli_record_free(&table->header);
    cli_record_free(&table->record);
    json_object_put(table->first_object);
    json_object_put(table->object);
    free(table->line.data);
    free(table->found);
    free(table->named);
    free(table);
}

static saker_status read_row(cli_table *table, cli_row *row, bool *blank, saker_error *error) {
    cli_source *source = &table->source;
    json_object_put(table->object);
    table->object = NULL;
    table->fault.status = 0;
    for (size_t name = 0; name < table->name_count; name++)
        table->named[name] = cli_cell_of("");
    size_t end;
    CLI_TRY(cli_source_find_line(source, 0, &end, error));
    *row = (cli_row){.line = cli_source_length(source) ? source->line : 0, .named = table->named};
    CLI_TRY((table->layout.is_json ? read_json_row : read_csv_row)(table, row, blank, error));
    if (end || !row->line)
        return SAKER_OK;
    SET_FAULT(table, "it is longer than the limit of %d MiB", CLI_MAX_ROW_MIB);
    return cli_source_skip_line(source, error);
}

saker_status cli_table_next(cli_table *table, cli_row *row, saker_error *error) {
    bool blank;
    do
        CLI_TRY(read_row(table, row, &blank, error));
    while (row->line && blank && !table->fault.status);
    if (table->encoding == CLI_WINDOWS_1252 && !table->noted_encoding) {
        cli_note("note: %s is not UTF-8, and is read as Windows-1252", table->source.name);
        table->noted_encoding = true;
    }
    if (row->line && cli_is_blank(table->named[0]))
        SET_FAULT(table, "'%s' is empty", table->names[0]);
    row->fault = table->fault.status ? table->fault.message : NULL;
    return SAKER_OK;
}

bool cli_table_has(const cli_table *table, size_t name) {
    return table->found[name].seen;
}

const cli_cell *cli_table_columns(const cli_table *table, size_t *count) {
    *count = table->header.count;
    return table->header.cells;
}

bool cli_table_is_json(const cli_table *table) {
    return table->layout.is_json;
}

bool cli_table_would_wait(const cli_table *table) {
    return cli_source_would_wait(&table->source);
}

double cli_table_fraction(const cli_table *table) {
    return cli_source_fraction(&table->source);
}
