/* Reading a conversation of content blocks. */
#include "server/anthropic/internal.h"

#include <string.h>

#include "server/transcript.h"

/* Claude Code starts its system prompt with such a line, which differs in every request. Kept, it
 * would leave no two prompts a common prefix. */
static const char BILLING_LINE[] = "x-anthropic-billing-header";

static void drop_billing_line(server_text *text) {
    if (!text->length || strncmp(text->data, BILLING_LINE, strlen(BILLING_LINE)) != 0)
        return;
    size_t dropped = strcspn(text->data, "\n");
    dropped += strspn(text->data + dropped, "\n");
    text->length -= dropped;
    memmove(text->data, text->data + dropped, text->length + 1);
}

static void read_system(server_transcript *transcript, server_field system) {
    transcript_add_content(transcript, system);
    drop_billing_line(&transcript->content);
    /* An empty one leaves the template its default. */
    if (transcript->content.length)
        transcript->role = TRANSCRIPT_SYSTEM;
}

static void read_result(server_transcript *transcript, server_field block) {
    transcript_begin_result(transcript, field_string(field_required(block, "tool_use_id"), ""));
    if (field_bool(field_get(block, "is_error"), false))
        text_printf(&transcript->content, "The call failed.");
    transcript_add_content(transcript, field_get(block, "content"));
}

static void read_call(server_transcript *transcript, server_field block) {
    const char *id = field_string(field_required(block, "id"), "");
    const char *name = field_string(field_required(block, "name"), "");
    json_object *input = field_object(field_required(block, "input"));
    text_json(transcript_begin_call(transcript, id, name), "%p", (void *)input);
    transcript_end_call(transcript);
}

static void read_block(server_transcript *transcript, transcript_role role, server_field block) {
    server_field type = field_required(block, "type");
    bool from_model = role == TRANSCRIPT_ASSISTANT;
    if (role == TRANSCRIPT_USER && field_equals(type, "tool_result")) {
        read_result(transcript, block);
    } else if (from_model && field_equals(type, "tool_use")) {
        read_call(transcript, block);
    } else if (from_model && field_equals(type, "thinking")) {
        transcript_add_reasoning(transcript, field_required(block, "thinking"));
    } else if (!from_model || !field_equals(type, "redacted_thinking")) {
        transcript_turn_to(transcript, role);
        transcript_add_part(transcript, block);
    }
}

static void read_message(server_transcript *transcript, server_field message) {
    static const char *const names[] = {"system", "user", "assistant", NULL};
    static const transcript_role roles[] = {TRANSCRIPT_SYSTEM, TRANSCRIPT_USER,
                                            TRANSCRIPT_ASSISTANT};
    transcript_role role = roles[field_choice(field_required(message, "role"), names, 0)];
    server_field content = field_required(message, "content");
    if (field_is(content, json_type_string)) {
        transcript_turn_to(transcript, role);
        transcript_add_text(transcript, content);
        return;
    }
    for (size_t i = 0, count = field_count(content, SIZE_MAX); i < count; i++)
        read_block(transcript, role, field_item(content, i));
}

json_object *anthropic_read_messages(http_exchange *exchange) {
    server_field body = http_body(exchange), messages = field_required(body, "messages");
    server_transcript transcript = {.exchange = exchange};
    read_system(&transcript, field_get(body, "system"));
    size_t count = field_count(messages, SIZE_MAX);
    if (count == 0)
        field_fail(messages, "must not be empty");
    for (size_t i = 0; i < count; i++) {
        transcript.at_last = i + 1 == count;
        read_message(&transcript, field_item(messages, i));
    }
    return transcript_finish(&transcript, messages);
}
