#include "text/reply/value_reader.h"

#include "text/reply/value_text.h"
#include "text/schema/types.h"

static bool is_streamed(const sk_value_reader *reader) {
    return reader->types == SK_TYPE_STRING;
}

void sk_value_begin(sk_value_reader *reader, const sk_call_syntax *syntax, const sk_tools *tools,
                    const sk_parameter *parameter, sk_buffer *json) {
    const char *frame = syntax->quote_start ? syntax->quote_start : syntax->value_start;
    reader->syntax = syntax;
    reader->tools = tools;
    reader->parameter = parameter;
    reader->types = parameter && parameter->types ? parameter->types : SK_TYPE_ANY;
    reader->frame = *frame ? frame : NULL;
    reader->frame_matched = 0;
    reader->end = (sk_marker_search){.markers = {syntax->value_ends[0], syntax->value_ends[1]}};
    sk_buffer_truncate(&reader->text, 0);
    sk_json_restart(&reader->scanner);
    if (is_streamed(reader))
        sk_buffer_append_text(json, "\"");
}

static bool fits_rule(const sk_value_reader *reader, sk_buffer *text) {
    const sk_tools *tools = reader->tools;
    bool matches = false;
    text->failed |=
        tools->try_rule(tools->grammar, reader->parameter->json_rule,
                        (sk_bytes){text->data, text->size}, &matches) == SAKER_ERROR_MEMORY;
    return matches;
}

/* Where a string is allowed too, the grammar may have passed the text only as that. Its rule for
 * the other types tells, but takes only some ways of spacing JSON. */
static bool is_valid(const sk_value_reader *reader, sk_buffer *value) {
    if (!reader->tools->grammar || !reader->parameter || !(reader->types & SK_TYPE_STRING) ||
        fits_rule(reader, value))
        return true;
    sk_remove_spacing(value);
    return fits_rule(reader, value);
}

static void append_whole(const sk_value_reader *reader, sk_buffer *json) {
    sk_bytes text = {reader->text.data, reader->text.size};
    sk_buffer value = {0};
    if (sk_read_typed(text, reader->types, reader->syntax->writes_python, &value) &&
        is_valid(reader, &value))
        sk_buffer_append(json, value.data, value.size);
    else
        sk_append_string(json, text);
    json->failed |= value.failed;
    sk_buffer_free(&value);
}

static bool take(sk_value_reader *reader, char byte, sk_buffer *json) {
    sk_bytes text;
    int end = sk_marker_next(&reader->end, byte, &text);
    if (is_streamed(reader)) {
        sk_append_escaped(json, text);
        if (end >= 0)
            sk_buffer_append_text(json, "\"");
        return end >= 0;
    }
    sk_buffer_append(&reader->text, text.data, text.size);
    sk_json_scan(&reader->scanner, byte);
    json->failed |= reader->text.failed || reader->scanner.closers.failed;
    if (end < 0)
        return false;
    /* A string in a list or an object may hold the end marker. */
    if (sk_json_is_in_string(&reader->scanner) && reader->scanner.closers.size &&
        !(reader->types & SK_TYPE_STRING)) {
        sk_buffer_append_text(&reader->text, reader->end.markers[end]);
        return false;
    }
    append_whole(reader, json);
    return true;
}

static void enter_quote(sk_value_reader *reader, sk_buffer *json) {
    reader->end = (sk_marker_search){.markers = {reader->syntax->quote_end}};
    if (reader->types & SK_TYPE_STRING && !is_streamed(reader)) {
        reader->types = SK_TYPE_STRING;
        sk_buffer_append_text(json, "\"");
    }
}

bool sk_value_next(sk_value_reader *reader, char byte, sk_buffer *json) {
    const char *frame = reader->frame;
    if (!frame)
        return take(reader, byte, json);
    if (byte != frame[reader->frame_matched]) {
        reader->frame = NULL;
        for (size_t i = 0; i < reader->frame_matched; i++)
            take(reader, frame[i], json);
        return take(reader, byte, json);
    }
    if (!frame[++reader->frame_matched]) {
        reader->frame = NULL;
        if (reader->syntax->quote_start)
            enter_quote(reader, json);
    }
    return false;
}

void sk_value_reader_free(sk_value_reader *reader) {
    sk_buffer_free(&reader->text);
    sk_buffer_free(&reader->scanner.closers);
}
