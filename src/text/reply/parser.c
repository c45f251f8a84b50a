/* Splits a reply into reasoning, content and calls. It works a byte at a time and never reads one
 * again, so the cuts between pieces cannot matter and the time is linear. */
#include <stdlib.h>

#include "base/utf8.h"
#include "text/reply/call_reader.h"
#include "text/reply/layout.h"

typedef enum place { IN_CONTENT, IN_REASONING, IN_CALL } place;

/* The indexes of the markers, after those of the openings. */
enum { THINK_MARKER = SK_MAX_OPENINGS };

struct saker_reply_parser {
    const sk_reply_layout *layout;
    sk_events events;
    place place;
    sk_marker_search search;
    sk_buffer space;  /* held back, since whitespace next to a marker is only framing */
    bool drops_space; /* there has been only whitespace since a marker */
    bool has_content;
    bool follows_call; /* with no content since */
    sk_call_reader call;
    sk_buffer call_text; /* all of the open call, in case it turns out to be none */
    char character[4];   /* the bytes so far of one that is unfinished */
    size_t character_size;
};

static void look_for_calls(saker_reply_parser *parser, bool enabled) {
    const sk_reply_layout *layout = parser->layout;
    for (int i = 0; i < SK_MAX_OPENINGS; i++)
        parser->search.markers[i] =
            enabled && layout->may_call ? layout->syntax->openings[i].trigger : NULL;
}

static void enter(saker_reply_parser *parser, place next) {
    parser->place = next;
    parser->search.markers[THINK_MARKER] = next == IN_REASONING ? SK_THINK_END : NULL;
    look_for_calls(parser, next == IN_CONTENT);
}

static sk_buffer *current_text(saker_reply_parser *parser) {
    return sk_events_text(&parser->events, parser->place == IN_REASONING ? SAKER_REPLY_REASONING
                                                                         : SAKER_REPLY_CONTENT);
}

static void release_space(saker_reply_parser *parser) {
    if (!parser->drops_space)
        sk_buffer_append(current_text(parser), parser->space.data, parser->space.size);
    sk_buffer_truncate(&parser->space, 0);
}

static void begin_content(saker_reply_parser *parser) {
    parser->has_content = true;
    parser->follows_call = false;
    parser->search.markers[THINK_MARKER] = NULL;
    look_for_calls(parser, !parser->layout->calls_come_first);
}

static void add_text(saker_reply_parser *parser, sk_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        if (sk_is_blank(text.data[i])) {
            sk_buffer_append(&parser->space, &text.data[i], 1);
            if (!parser->search.markers[0] && !parser->search.markers[THINK_MARKER])
                release_space(parser);
            continue;
        }
        release_space(parser);
        parser->drops_space = false;
        sk_buffer_append(current_text(parser), &text.data[i], 1);
        if (parser->place == IN_CONTENT)
            begin_content(parser);
    }
}

static void read_text(saker_reply_parser *parser, char byte) {
    sk_bytes released;
    int marker = sk_marker_next(&parser->search, byte, &released);
    add_text(parser, released);
    if (marker == THINK_MARKER) {
        sk_buffer_truncate(&parser->space, 0);
        parser->drops_space = true;
        enter(parser, parser->place == IN_REASONING ? IN_CONTENT : IN_REASONING);
    } else if (marker >= 0) {
        const sk_call_opening *opening = &parser->layout->syntax->openings[marker];
        sk_buffer_truncate(&parser->call_text, 0);
        sk_buffer_append_text(&parser->call_text, opening->trigger);
        sk_call_begin(&parser->call, opening);
        enter(parser, IN_CALL);
    }
}

static void give_up_call(saker_reply_parser *parser) {
    enter(parser, IN_CONTENT);
    add_text(parser, (sk_bytes){parser->call_text.data, parser->call_text.size});
}

static void end_call(saker_reply_parser *parser) {
    sk_buffer_truncate(&parser->call_text, 0);
    sk_buffer_truncate(&parser->space, 0);
    parser->drops_space = !parser->has_content;
    parser->follows_call = true;
}

static void read_call(saker_reply_parser *parser, char byte) {
    switch (sk_call_next(&parser->call, byte)) {
    case SK_CALL_GOES_ON: sk_buffer_append(&parser->call_text, &byte, 1); break;
    case SK_CALL_ENDED_IN_LIST: end_call(parser); break;
    case SK_CALL_ENDED:
        end_call(parser);
        enter(parser, IN_CONTENT);
        break;
    case SK_CALL_FAILED: give_up_call(parser); read_text(parser, byte);
    }
}

/* Passes on the character so far, which may be a broken one. */
static void end_character(saker_reply_parser *parser) {
    sk_bytes text = {parser->character, parser->character_size};
    if (sk_utf8_valid_prefix(text.data, text.size) < text.size)
        text = (sk_bytes){"\xef\xbf\xbd", 3};
    for (size_t i = 0; i < text.size; i++)
        (parser->place == IN_CALL ? read_call : read_text)(parser, text.data[i]);
    parser->character_size = 0;
}

static saker_status send_events(saker_reply_parser *parser, saker_error *error) {
    parser->events.text.failed |= parser->space.failed || parser->call_text.failed;
    sk_events_flush(&parser->events);
    return sk_buffer_status(&parser->events.text, error);
}

saker_status saker_reply_parser_feed(saker_reply_parser *parser, const char *text, size_t length,
                                     saker_error *error) {
    for (size_t i = 0; i < length; i++) {
        if (((unsigned char)text[i] & 0xc0) != 0x80)
            end_character(parser);
        parser->character[parser->character_size++] = text[i];
        if (parser->character_size == sk_utf8_width(parser->character[0]))
            end_character(parser);
    }
    return send_events(parser, error);
}

saker_status saker_reply_parser_finish(saker_reply_parser *parser, saker_error *error) {
    end_character(parser);
    if (parser->place == IN_CALL && sk_call_cut_short(&parser->call)) {
        parser->follows_call = true;
        enter(parser, IN_CONTENT);
    } else if (parser->place == IN_CALL) {
        give_up_call(parser);
    }
    add_text(parser, sk_marker_flush(&parser->search));
    if (!parser->follows_call)
        release_space(parser);
    return send_events(parser, error);
}

saker_status sk_reply_parser_create(const sk_reply_layout *layout, saker_reply_fn *on_event,
                                    void *user, saker_reply_parser **parser, saker_error *error) {
    saker_reply_parser *made = *parser = malloc(sizeof *made);
    if (!made)
        return sk_fail_memory(error);
    *made = (saker_reply_parser){
        .layout = layout,
        .events = {.send = on_event, .user = user},
        .drops_space = layout->follows_marker,
        .call = {.syntax = layout->syntax, .tools = &layout->tools, .events = &made->events},
    };
    enter(made, layout->reasoning == SK_REASONING_OPEN ? IN_REASONING : IN_CONTENT);
    if (layout->reasoning == SK_REASONING_OPTIONAL)
        made->search.markers[THINK_MARKER] = SK_THINK_START;
    return SAKER_OK;
}

void saker_reply_parser_free(saker_reply_parser *parser) {
    if (!parser)
        return;
    sk_buffer_free(&parser->events.text);
    sk_buffer_free(&parser->space);
    sk_buffer_free(&parser->call_text);
    sk_call_reader_free(&parser->call);
    free(parser);
}
