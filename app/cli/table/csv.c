#include "cli/table/csv.h"

#include <stdlib.h>

#include "cli/table/labels.h"

typedef struct splitter {
    cli_source *source;
    cli_dialect dialect;
    cli_record *record;
    size_t at; /* always before record->end, where the last line looked at ends */
} splitter;

static char peek(const splitter *s) {
    return cli_source_text(s->source)[s->at];
}

static bool at_cell_end(const splitter *s) {
    return peek(s) == s->dialect.delimiter || peek(s) == '\n';
}

static void skip_spaces(splitter *s) {
    while (peek(s) == ' ')
        s->at++;
}

/* Adds the text from `start` to `end` to the cell. NULs would end it, and are left out. */
static saker_status keep(splitter *s, size_t start, size_t end, saker_error *error) {
    const char *text = cli_source_text(s->source);
    while (start < end) {
        size_t length = strnlen(text + start, end - start);
        CLI_TRY(cli_text_append(&s->record->packed, text + start, length, s->source->name, error));
        s->record->has_nul |= start + length < end;
        start += length + 1;
    }
    return SAKER_OK;
}

/* Reads from an opening quote. `*closed` says whether another ends the cell. */
static saker_status read_quoted(splitter *s, bool *closed, saker_error *error) {
    cli_record *record = s->record;
    *closed = false;
    for (size_t start = ++s->at;; s->at++) {
        if (peek(s) == '\n') {
            if (s->dialect.one_line || record->open_quote)
                return SAKER_OK;
            CLI_TRY(cli_source_find_line(s->source, record->end, &record->end, error));
            if (!record->end)
                return SAKER_OK;
        } else if (peek(s) == '"') {
            CLI_TRY(keep(s, start, s->at, error));
            start = ++s->at;
            if (peek(s) != '"')
                break;
        }
    }
    skip_spaces(s);
    *closed = at_cell_end(s);
    return SAKER_OK;
}

static saker_status read_plain(splitter *s, size_t *quotes, saker_error *error) {
    const char *text = cli_source_text(s->source);
    size_t start = s->at;
    for (*quotes = 0; !at_cell_end(s); s->at++)
        *quotes += peek(s) == '"';
    size_t end = s->at;
    s->record->has_padding |= end > start && (text[start] == ' ' || text[end - 1] == ' ');
    while (s->dialect.padded && start < end && text[start] == ' ')
        start++;
    while (s->dialect.padded && start < end && text[end - 1] == ' ')
        end--;
    return keep(s, start, end, error);
}

/* A cell that only starts with a quotation, as in `"Hello" she said`, is taken as it stands. */
static saker_status read_cell(splitter *s, saker_error *error) {
    cli_record *record = s->record;
    size_t start = s->at, line_end = record->end, packed_length = record->packed.length, quotes;
    skip_spaces(s);
    bool quoted = peek(s) == '"', closed = false;
    if (quoted)
        CLI_TRY(read_quoted(s, &closed, error));
    if (closed) {
        record->spans_lines |= record->end != line_end;
        return SAKER_OK;
    }
    s->at = start;
    record->end = line_end;
    record->packed.length = packed_length;
    CLI_TRY(read_plain(s, &quotes, error));
    record->open_quote |= quoted && quotes % 2;
    return SAKER_OK;
}

static saker_status point_at_cells(cli_record *record, size_t least_cells, saker_error *error) {
    size_t count = record->count > least_cells ? record->count : least_cells;
    if (count > record->capacity) {
        cli_cell *cells = realloc(record->cells, count * sizeof *cells);
        if (!cells)
            return cli_fail_memory(error);
        record->cells = cells;
        record->capacity = count;
    }
    const char *next = record->count ? record->packed.data : "";
    for (size_t i = 0; i < count; i++) {
        record->cells[i] = cli_cell_of(i < record->count ? next : "");
        next += i < record->count ? record->cells[i].length + 1 : 0;
    }
    return SAKER_OK;
}

saker_status cli_split_record(cli_source *source, size_t from, cli_dialect dialect,
                              size_t least_cells, cli_encoding *encoding, cli_record *record,
                              saker_error *error) {
    *record = (cli_record){
        .cells = record->cells, .capacity = record->capacity, .packed = record->packed};
    record->packed.length = 0;
    CLI_TRY(cli_source_find_line(source, from, &record->end, error));
    for (splitter s = {source, dialect, record, from}; s.at < record->end; s.at++) {
        /* A record that has outgrown its table takes in no more lines. */
        s.dialect.one_line |= least_cells && record->count > least_cells;
        CLI_TRY(read_cell(&s, error));
        CLI_TRY(cli_text_append(&record->packed, "", 1, source->name, error));
        record->count++;
    }
    CLI_TRY(cli_make_utf8(&record->packed, encoding, &record->damaged, error));
    return point_at_cells(record, least_cells, error);
}

size_t cli_count_filled(const cli_record *record, size_t first) {
    size_t filled = 0;
    for (size_t i = first; i < record->count; i++)
        filled += !cli_is_blank(record->cells[i]);
    return filled;
}

void cli_record_free(cli_record *record) {
    free(record->cells);
    free(record->packed.data);
}
