#include "server/responses/input.h"

#include "server/arguments.h"
#include "server/responses/tools.h"
#include "server/transcript.h"

static void read_message(server_transcript *transcript, server_field item) {
    static const char *const names[] = {"system", "developer", "user", "assistant", NULL};
    static const transcript_role roles[] = {TRANSCRIPT_SYSTEM, TRANSCRIPT_SYSTEM, TRANSCRIPT_USER,
                                            TRANSCRIPT_ASSISTANT};
    transcript_turn_to(transcript, roles[field_choice(field_required(item, "role"), names, 0)]);
    transcript_add_content(transcript, field_get(item, "content"));
}

/* A summary stands in where a client kept nothing else. */
static void read_reasoning(server_transcript *transcript, server_field item) {
    server_field parts = field_get(item, "content");
    if (!field_count(parts, SIZE_MAX))
        parts = field_get(item, "summary");
    for (size_t i = 0, count = field_count(parts, SIZE_MAX); i < count; i++)
        transcript_add_reasoning(transcript, field_required(field_item(parts, i), "text"));
}

static void read_call(server_transcript *transcript, server_field item, bool is_custom) {
    const char *id = field_string(field_required(item, "call_id"), "");
    const char *name = responses_function_name(transcript->exchange, item);
    size_t length;
    const char *text = field_text(field_required(item, is_custom ? "input" : "arguments"), &length);
    server_text *arguments = transcript_begin_call(transcript, id, name);
    if (is_custom)
        text_json(arguments, "{'input':%.*s}", (int)length, text);
    else
        arguments_write(text, length, arguments);
    transcript_end_call(transcript);
}

static void read_output(server_transcript *transcript, server_field item) {
    transcript_begin_result(transcript, field_string(field_required(item, "call_id"), ""));
    transcript_add_content(transcript, field_required(item, "output"));
}

static void read_item(server_transcript *transcript, server_field item) {
    server_field type = field_get(item, "type");
    if (!type.json || field_equals(type, "message"))
        read_message(transcript, item);
    else if (field_equals(type, "reasoning"))
        read_reasoning(transcript, item);
    else if (field_equals(type, "function_call"))
        read_call(transcript, item, false);
    else if (field_equals(type, "custom_tool_call"))
        read_call(transcript, item, true);
    else if (field_equals(type, "function_call_output") ||
             field_equals(type, "custom_tool_call_output"))
        read_output(transcript, item);
    else
        field_fail(type, "\"%.40s\" is not supported", field_string(type, ""));
}

json_object *responses_read_input(http_exchange *exchange) {
    server_field body = http_body(exchange), input = field_required(body, "input");
    server_field instructions = field_get(body, "instructions");
    server_transcript transcript = {.exchange = exchange};
    if (instructions.json && !field_equals(instructions, "")) {
        transcript_turn_to(&transcript, TRANSCRIPT_SYSTEM);
        transcript_add_text(&transcript, instructions);
    }
    if (field_is(input, json_type_string)) {
        transcript_turn_to(&transcript, TRANSCRIPT_USER);
        transcript_add_text(&transcript, input);
    } else {
        for (size_t i = 0, count = field_count(input, SIZE_MAX); i < count; i++) {
            transcript.at_last = i + 1 == count;
            read_item(&transcript, field_item(input, i));
        }
    }
    return transcript_finish(&transcript, input);
}
