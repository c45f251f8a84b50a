#include "cli/table/layout.h"

#include <stdio.h>
#include <strings.h>

#include "cli/table/labels.h"

typedef struct search {
    cli_source *source;
    const char *column;
    char delimiters[5];
    cli_record record;
    char likeliest[400]; /* the cells of the line that looks most like a header */
    size_t likeliest_count;
} search;

static bool has_json_suffix(const char *name) {
    const char *suffix = strrchr(name, '.');
    return suffix && (strcasecmp(suffix, ".jsonl") == 0 || strcasecmp(suffix, ".ndjson") == 0);
}

static const char *after_spaces(const char *text) {
    return text + strspn(text, " \t");
}

/* A single JSON value that is spread over lines, or a list, would fail in every row. */
static bool is_json_document(const char *line) {
    char next = *after_spaces(line + 1);
    return (line[0] == '{' && next == '\n') || (line[0] == '[' && (next == '\n' || next == '{'));
}

/* Excel's "sep=;" line. */
static bool read_delimiter_line(search *s, const char *line) {
    line += line[0] == '"';
    if (strncasecmp(line, "sep=", 4) != 0 || !line[4] || strchr("\n\" ", line[4]))
        return false;
    snprintf(s->delimiters, sizeof s->delimiters, "%c", line[4]);
    return true;
}

static void remember_cells(search *s) {
    size_t length = 0;
    for (size_t i = 0; i < s->record.count && length < sizeof s->likeliest; i++)
        if (!cli_is_blank(s->record.cells[i]))
            length += (size_t)snprintf(s->likeliest + length, sizeof s->likeliest - length,
                                       "%s'%s'", length ? ", " : "", s->record.cells[i].text);
}

static bool has_column(const search *s) {
    for (size_t i = 0; i < s->record.count; i++)
        if (cli_same_name(s->record.cells[i], s->column))
            return true;
    return false;
}

/* Sets the layout's dialect to the one that gives the line the column and the most cells. */
static saker_status try_as_header(search *s, size_t from, cli_layout *layout, saker_error *error) {
    size_t most_cells = 0, fewest_filled = SIZE_MAX;
    bool has_likeliest = s->likeliest_count > 1;
    for (const char *delimiter = s->delimiters; *delimiter; delimiter++) {
        cli_dialect dialect = {.delimiter = *delimiter};
        CLI_TRY(cli_split_record(s->source, from, dialect, 0, &(cli_encoding){CLI_ASCII},
                                 &s->record, error));
        size_t filled = cli_count_filled(&s->record, 0);
        fewest_filled = filled < fewest_filled ? filled : fewest_filled;
        if (!has_likeliest && filled > s->likeliest_count) {
            s->likeliest_count = filled;
            remember_cells(s);
        }
        if (s->record.count > most_cells && has_column(s)) {
            most_cells = s->record.count;
            layout->dialect.delimiter = (char)(most_cells > 1 ? *delimiter : '\n');
            layout->dialect.padded = s->record.has_padding;
        }
    }
    layout->title_lines += !most_cells && fewest_filled;
    return SAKER_OK;
}

static saker_status search_lines(search *s, cli_layout *layout, saker_error *error) {
    const char *name = s->source->name;
    size_t from = 0, end = 0;
    for (; layout->title_lines <= CLI_MAX_TITLE_LINES; from = end) {
        CLI_TRY(cli_source_find_line(s->source, from, &end, error));
        const char *line = after_spaces(cli_source_text(s->source) + from);
        if (line[0] == '\n')
            continue;
        if (!layout->title_lines && line[0] && is_json_document(line))
            return cli_fail(error, SAKER_ERROR_FORMAT,
                            "%s is JSON, but not one object a line; convert it with: jq -c '%s'",
                            name, line[0] == '[' ? ".[]" : ".");
        layout->is_json = has_json_suffix(name) || (!line[0] && !s->likeliest_count) ||
                          (line[0] == '{' && *after_spaces(line + 1) == '"');
        if (layout->is_json)
            return SAKER_OK;
        if (!end)
            break;
        if (!read_delimiter_line(s, line))
            CLI_TRY(try_as_header(s, from, layout, error));
        layout->header_start = from;
        if (layout->dialect.delimiter)
            return SAKER_OK;
    }
    if (!s->likeliest_count)
        return cli_fail(error, SAKER_ERROR_FORMAT, "%s is neither CSV nor JSON Lines", name);
    return cli_fail(error, SAKER_ERROR_FORMAT,
                    "%s has no column '%s', only %s; name the one with the text in --column", name,
                    s->column, s->likeliest);
}

saker_status cli_find_layout(cli_source *source, const char *column, cli_layout *layout,
                             saker_error *error) {
    search s = {.source = source, .column = column, .delimiters = ",;\t|"};
    *layout = (cli_layout){0};
    saker_status status = search_lines(&s, layout, error);
    cli_record_free(&s.record);
    return status;
}
