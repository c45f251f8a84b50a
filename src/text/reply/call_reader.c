#include "text/reply/call_reader.h"

#include "text/reply/value_text.h"

/* A call is announced on leaving AFTER_NAME. */
enum {
    IN_LIST,
    BEFORE_NAME,
    NAME,
    AFTER_NAME,
    OBJECT,
    BEFORE_KEY,
    KEY,
    AFTER_KEY,
    VALUE,
    CLOSING,
    ID,
};

static sk_call_step pass(sk_call_reader *reader, int piece);

static sk_buffer *arguments(const sk_call_reader *reader) {
    return sk_events_text(reader->events, SAKER_REPLY_ARGUMENTS);
}

static const char *skip_blanks(const char *text) {
    while (text && sk_is_blank(*text))
        text++;
    return text;
}

static sk_call_step enter(sk_call_reader *reader, int stage) {
    reader->stage = stage;
    return SK_CALL_GOES_ON;
}

/* Enters a stage that ends with either piece of syntax. `other` may be NULL. */
static sk_call_step expect(sk_call_reader *reader, int stage, const char *piece,
                           const char *other) {
    reader->stage = stage;
    reader->expected[0] = skip_blanks(piece);
    reader->expected[1] = other;
    return *reader->expected[0] ? SK_CALL_GOES_ON : pass(reader, 0);
}

static sk_call_step expect_key(sk_call_reader *reader) {
    return expect(reader, BEFORE_KEY, reader->syntax->before_key, reader->syntax->arguments_end);
}

static sk_call_step expect_closing(sk_call_reader *reader) {
    return expect(reader, CLOSING, reader->syntax->closing, skip_blanks(reader->syntax->before_id));
}

static sk_call_step begin_word(sk_call_reader *reader, int stage) {
    sk_buffer_truncate(&reader->word, 0);
    return enter(reader, stage);
}

static sk_call_step end_call(sk_call_reader *reader) {
    sk_events_end_call(reader->events, SAKER_REPLY_CALL_END);
    if (!reader->syntax->list_end)
        return SK_CALL_ENDED;
    reader->stage = IN_LIST;
    reader->expected[0] = reader->syntax->list_next;
    reader->expected[1] = reader->syntax->list_end;
    return SK_CALL_ENDED_IN_LIST;
}

static sk_call_step announce(sk_call_reader *reader, bool is_bare) {
    sk_buffer_append_text(sk_events_text(reader->events, SAKER_REPLY_CALL_START),
                          reader->tool->name);
    reader->has_arguments = false;
    if (is_bare) {
        sk_buffer_append_text(arguments(reader), "{}");
        return end_call(reader);
    }
    if (reader->syntax->before_key)
        return expect_key(reader);
    sk_json_restart(&reader->object);
    return enter(reader, OBJECT);
}

static sk_call_step begin_value(sk_call_reader *reader) {
    sk_buffer *json = arguments(reader);
    sk_buffer_append_text(json, reader->has_arguments ? ", \"" : "{\"");
    sk_append_escaped(json, (sk_bytes){reader->word.data, reader->word.size});
    sk_buffer_append_text(json, "\": ");
    reader->has_arguments = true;
    const sk_parameter *parameter =
        sk_parameters_find(&reader->tool->parameters, reader->word.size ? reader->word.data : "");
    sk_value_begin(&reader->value, reader->syntax, reader->tools, parameter, json);
    return enter(reader, VALUE);
}

/* Goes on after one of the expected pieces has been read. */
static sk_call_step pass(sk_call_reader *reader, int piece) {
    switch (reader->stage) {
    case IN_LIST: return piece == 0 ? begin_word(reader, NAME) : SK_CALL_ENDED;
    case BEFORE_NAME: return begin_word(reader, NAME);
    case AFTER_NAME: return announce(reader, piece == 1);
    case AFTER_KEY: return begin_value(reader);
    case BEFORE_KEY:
        if (piece == 0)
            return begin_word(reader, KEY);
        sk_buffer_append_text(arguments(reader), reader->has_arguments ? "}" : "{}");
        return expect_closing(reader);
    default: return piece == 0 ? end_call(reader) : enter(reader, ID);
    }
}

static sk_call_step read_piece(sk_call_reader *reader, char byte) {
    if (sk_is_blank(byte))
        return SK_CALL_GOES_ON;
    for (int i = 0; i < 2; i++) {
        const char *rest = reader->expected[i];
        reader->expected[i] = rest && *rest == byte ? skip_blanks(rest + 1) : NULL;
        if (reader->expected[i] && !*reader->expected[i])
            return pass(reader, i);
    }
    return reader->expected[0] || reader->expected[1] ? SK_CALL_GOES_ON : SK_CALL_FAILED;
}

static sk_call_step add_to_word(sk_call_reader *reader, char byte) {
    sk_buffer_append(&reader->word, &byte, 1);
    reader->events->text.failed |= reader->word.failed;
    return SK_CALL_GOES_ON;
}

static sk_call_step read_name(sk_call_reader *reader, char byte) {
    if (!sk_ends_name(byte))
        return reader->word.size < SAKER_MAX_TOOL_NAME ? add_to_word(reader, byte) : SK_CALL_FAILED;
    if (!reader->word.size)
        return sk_is_blank(byte) ? SK_CALL_GOES_ON : SK_CALL_FAILED;
    reader->tool = sk_tools_find(reader->tools, reader->word.data);
    if (!reader->tool)
        return SK_CALL_FAILED;
    expect(reader, AFTER_NAME, reader->syntax->after_name, reader->syntax->bare_end);
    return read_piece(reader, byte);
}

static sk_call_step read_key(sk_call_reader *reader, char byte) {
    if (byte != reader->syntax->after_key[0])
        return add_to_word(reader, byte);
    expect(reader, AFTER_KEY, reader->syntax->after_key, NULL);
    return read_piece(reader, byte);
}

/* Whitespace before the first key is left out, so that no arguments are always "{}". */
static sk_call_step read_object(sk_call_reader *reader, char byte) {
    bool is_open = reader->object.closers.size > 0;
    if (sk_is_blank(byte) && !reader->has_arguments)
        return SK_CALL_GOES_ON;
    bool fits = (is_open || byte == '{') && sk_json_scan(&reader->object, byte);
    reader->events->text.failed |= reader->object.closers.failed;
    if (!fits)
        return SK_CALL_FAILED;
    reader->has_arguments = is_open;
    sk_buffer_append(arguments(reader), &byte, 1);
    return sk_json_is_whole(&reader->object) ? expect_closing(reader) : SK_CALL_GOES_ON;
}

/* The id is dropped, since a model's need not be unique. */
static sk_call_step read_id(sk_call_reader *reader, char byte) {
    if (byte == '"')
        return expect(reader, CLOSING, reader->syntax->closing, NULL);
    return sk_ends_name(byte) ? SK_CALL_FAILED : SK_CALL_GOES_ON;
}

static sk_call_step read_byte(sk_call_reader *reader, char byte) {
    switch (reader->stage) {
    case NAME: return read_name(reader, byte);
    case KEY: return read_key(reader, byte);
    case OBJECT: return read_object(reader, byte);
    case ID: return read_id(reader, byte);
    case VALUE:
        return sk_value_next(&reader->value, byte, arguments(reader)) ? expect_key(reader)
                                                                      : SK_CALL_GOES_ON;
    default: return read_piece(reader, byte);
    }
}

static bool is_announced(const sk_call_reader *reader) {
    return reader->stage > AFTER_NAME;
}

void sk_call_begin(sk_call_reader *reader, const sk_call_opening *opening) {
    expect(reader, BEFORE_NAME, opening->before_name, NULL);
}

sk_call_step sk_call_next(sk_call_reader *reader, char byte) {
    sk_call_step step = read_byte(reader, byte);
    if (step == SK_CALL_FAILED && is_announced(reader))
        sk_events_end_call(reader->events, SAKER_REPLY_CALL_BROKEN);
    return step;
}

bool sk_call_cut_short(sk_call_reader *reader) {
    if (is_announced(reader))
        sk_events_end_call(reader->events, reader->stage >= CLOSING ? SAKER_REPLY_CALL_END
                                                                    : SAKER_REPLY_CALL_BROKEN);
    return is_announced(reader);
}

void sk_call_reader_free(sk_call_reader *reader) {
    sk_buffer_free(&reader->word);
    sk_buffer_free(&reader->object.closers);
    sk_value_reader_free(&reader->value);
}
