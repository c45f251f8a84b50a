#include "text/reply/value_reader.h"

#include "text/reply/kinds.h"
#include "text/reply/value_text.h"

static bool is_streamed(const sk_value_reader *reader) {
    return reader->kinds == SK_KIND_STRING;
}

void sk_value_begin(sk_value_reader *reader, const sk_call_syntax *syntax, unsigned kinds,
                    sk_buffer *json) {
    const char *frame = syntax->quote_start ? syntax->quote_start : syntax->value_start;
    reader->syntax = syntax;
    reader->kinds = kinds;
    reader->frame = *frame ? frame : NULL;
    reader->frame_matched = 0;
    reader->end = (sk_marker_search){.markers = {syntax->value_ends[0], syntax->value_ends[1]}};
    sk_buffer_truncate(&reader->text, 0);
    sk_json_restart(&reader->scanner);
    if (is_streamed(reader))
        sk_buffer_append_text(json, "\"");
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
        !(reader->kinds & SK_KIND_STRING)) {
        sk_buffer_append_text(&reader->text, reader->end.markers[end]);
        return false;
    }
    sk_append_typed(json, (sk_bytes){reader->text.data, reader->text.size}, reader->kinds,
                    reader->syntax->writes_python);
    return true;
}

static void enter_quote(sk_value_reader *reader, sk_buffer *json) {
    reader->end = (sk_marker_search){.markers = {reader->syntax->quote_end}};
    if (reader->kinds & SK_KIND_STRING && !is_streamed(reader)) {
        reader->kinds = SK_KIND_STRING;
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
