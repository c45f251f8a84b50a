#include "cli/table/writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <utf8proc.h>

#include "cli/table/labels.h"

void cli_put(cli_writer *writer, const char *text, size_t length) {
    saker_error ignored;
    if (!writer->failed)
        writer->failed = cli_text_append(&writer->text, text, length, "", &ignored) != SAKER_OK;
}

void cli_put_text(cli_writer *writer, const char *text) {
    cli_put(writer, text, strlen(text));
}

void cli_put_format(cli_writer *writer, const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    cli_put_text(writer, text);
}

static bool is_formula(cli_cell cell) {
    static const char *const signs[] = {"=", "+", "-", "@", "＝", "＋", "－", "＠"};
    const char *start = cell.text + strspn(cell.text, " \t\r\n");
    double number;
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strncmp(start, signs[i], strlen(signs[i])) == 0)
            return !cli_match_number(cell, &number);
    return false;
}

void cli_put_cell(cli_writer *writer, cli_cell cell, char delimiter) {
    /* Quoted for any delimiter, since a spreadsheet may split at another than ours. */
    const char *quote = strpbrk(cell.text, "\",;\t\r\n") ? "\"" : "";
    cli_put_text(writer, quote);
    cli_put_text(writer, is_formula(cell) ? "'" : "");
    for (const char *rest = cell.text; *rest;) {
        size_t length = strcspn(rest, "\"");
        cli_put(writer, rest, length);
        cli_put_text(writer, rest[length] ? "\"\"" : "");
        rest += length + (rest[length] != '\0');
    }
    cli_put_text(writer, quote);
    cli_put(writer, &delimiter, 1);
}

typedef struct glyph {
    size_t size, width;
    bool shown; /* else a space stands for it */
} glyph;

static glyph next_glyph(const char *text) {
    utf8proc_int32_t point;
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &point);
    if (size <= 0 || utf8proc_category(point) == UTF8PROC_CATEGORY_CC)
        return (glyph){size > 0 ? (size_t)size : 1, 1, false};
    return (glyph){(size_t)size, (size_t)utf8proc_charwidth(point), true};
}

size_t cli_text_width(const char *text) {
    size_t width = 0;
    while (*text) {
        glyph next = next_glyph(text);
        width += next.width;
        text += next.size;
    }
    return width;
}

void cli_put_fitted(cli_writer *writer, const char *text, size_t width) {
    bool cut = cli_text_width(text) > width;
    size_t used = cut;
    while (*text) {
        glyph next = next_glyph(text);
        if (used + next.width > width)
            break;
        cli_put(writer, next.shown ? text : " ", next.shown ? next.size : 1);
        used += next.width;
        text += next.size;
    }
    cli_put_text(writer, cut ? "…" : "");
    for (; used < width; used++)
        cli_put_text(writer, " ");
}
