/* The input: a byte for the call syntax, one of flags, then a reply, tools, a schema for content
 * and the name of a required tool. The last three may be empty. */
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "walk.h"

enum { SYNTAXES = 7 };
enum { CHOICE = 3, SINGLE_CALL = 4, BAN_TOOLS = 8, RAW = 16, THINKING = 32, UNENFORCED = 64 };

typedef struct transcript {
    sk_buffer all; /* each part's number, then its text */
    sk_buffer arguments;
    saker_reply_part part;
    size_t calls;
    bool broken;
} transcript;

static void on_event(void *user, const saker_reply_event *event) {
    transcript *self = user;
    bool ends_call = event->part >= SAKER_REPLY_CALL_END;
    REQUIRE(fuzz_is_utf8(event->text, event->length));
    REQUIRE(ends_call == !event->length && event->call == self->calls);
    if (event->part != self->part)
        sk_buffer_printf(&self->all, "\xff%d", event->part);
    sk_buffer_append(&self->all, event->text, event->length);
    if (event->part == SAKER_REPLY_ARGUMENTS)
        sk_buffer_append(&self->arguments, event->text, event->length);
    if (event->part == SAKER_REPLY_CALL_END)
        REQUIRE(fuzz_is_json(&self->arguments) && self->arguments.data[0] == '{');
    if (ends_call)
        sk_buffer_truncate(&self->arguments, 0);
    self->part = event->part;
    self->calls += ends_call;
    self->broken |= event->part == SAKER_REPLY_CALL_BROKEN;
}

static transcript parse_in_pieces(const saker_reply_format *format, sk_bytes text, size_t size) {
    transcript made = {0};
    saker_reply_parser *parser;
    MUST(saker_reply_parser_create(format, on_event, &made, &parser, &fuzz_error));
    for (size_t at = 0; at < text.size; at += size)
        MUST(saker_reply_parser_feed(parser, text.data + at, SK_MIN(size, text.size - at),
                                     &fuzz_error));
    MUST(saker_reply_parser_finish(parser, &fuzz_error));
    saker_reply_parser_free(parser);
    sk_buffer_free(&made.arguments);
    return made;
}

/* Returns whether every call that began was finished. */
static bool parse(const saker_reply_format *format, sk_bytes text) {
    transcript whole = parse_in_pieces(format, text, text.size),
               cut = parse_in_pieces(format, text, 1);
    REQUIRE(whole.all.size == cut.all.size);
    REQUIRE(!cut.all.size || memcmp(whole.all.data, cut.all.data, cut.all.size) == 0);
    sk_buffer_free(&whole.all);
    sk_buffer_free(&cut.all);
    return !whole.broken;
}

static const saker_tokenizer *tokenizer_of(uint32_t syntax) {
    static saker_tokenizer *loaded[SYNTAXES];
    char name[16];
    snprintf(name, sizeof name, "calls-%u", syntax);
    if (!loaded[syntax])
        MUST(saker_tokenizer_load(fuzz_asset(name).text, NULL, &loaded[syntax], &fuzz_error));
    return loaded[syntax];
}

static void use(const saker_reply_format *format, const saker_grammar *grammar, sk_bytes reply) {
    parse(format, reply);
    sk_buffer text = {0};
    if (grammar && fuzz_walk(grammar, reply, &text))
        REQUIRE(parse(format, (sk_bytes){text.data, text.size}));
    sk_buffer_free(&text);
}

void fuzz_calls(sk_bytes input) {
    const saker_tokenizer *tokenizer = tokenizer_of(fuzz_take_number(&input, 1) % SYNTAXES);
    uint32_t flags = fuzz_take_number(&input, 1);
    sk_bytes reply = fuzz_take_part(&input), tools = fuzz_take_part(&input),
             schema = fuzz_take_part(&input);
    char name[SAKER_MAX_TOOL_NAME + 2];
    snprintf(name, sizeof name, "%.*s", (int)input.size, input.data);
    saker_reply_options options = {
        .size = sizeof options,
        .tools = tools.size ? tools.data : NULL,
        .tools_length = tools.size,
        .tool_choice = (saker_tool_choice)(flags & CHOICE),
        .tool_name = *name ? name : NULL,
        .single_call = flags & SINGLE_CALL,
        .schema = schema.size ? schema.data : NULL,
        .schema_length = schema.size,
        .ban_tools = flags & BAN_TOOLS,
        .raw = flags & RAW,
    };
    const char *start = flags & THINKING ? "<think>" : "Hello";
    saker_prompt prompt;
    MUST(saker_encode(tokenizer, start, strlen(start), 0, &prompt, &fuzz_error));
    saker_generate_options generation = {.size = sizeof generation};
    saker_reply_format *format;
    if (fuzz_ok(saker_reply_format_create(tokenizer, &prompt, &options,
                                          flags & UNENFORCED ? NULL : &generation, &format,
                                          &fuzz_error))) {
        use(format, generation.grammar, reply);
        saker_reply_format_free(format);
    }
    saker_prompt_clear(&prompt);
}
