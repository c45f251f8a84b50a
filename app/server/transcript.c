#include "server/transcript.h"

#include "server/media.h"

static void write_message(const server_transcript *transcript, server_text *out) {
    static const char *const roles[] = {NULL, "system", "user", "assistant", "tool"};
    text_json(out, out->length ? "{" : "[{");
    text_json(out, "'role':%s,'content':%.*s", roles[transcript->role],
              TEXT_ARGUMENTS(transcript->content));
    if (transcript->role == TRANSCRIPT_TOOL)
        text_json(out, "'tool_call_id':%s", transcript->call_id);
    if (transcript->reasoning.length)
        text_json(out, "'reasoning_content':%.*s", TEXT_ARGUMENTS(transcript->reasoning));
    if (transcript->calls.length) {
        text_json(out, "'tool_calls':[");
        text_append(out, transcript->calls.data, transcript->calls.length);
        text_json(out, "]");
    }
    text_json(out, "}");
}

static void end_message(server_transcript *transcript) {
    server_text *out = &transcript->messages;
    if (transcript->role != TRANSCRIPT_NOBODY)
        write_message(transcript, out);
    out->failed |=
        transcript->content.failed || transcript->reasoning.failed || transcript->calls.failed;
    text_free(&transcript->content);
    text_free(&transcript->reasoning);
    text_free(&transcript->calls);
}

void transcript_turn_to(server_transcript *transcript, transcript_role role) {
    if (role != transcript->role)
        end_message(transcript);
    transcript->role = role;
}

void transcript_begin_result(server_transcript *transcript, const char *call_id) {
    end_message(transcript);
    transcript->role = TRANSCRIPT_TOOL;
    transcript->call_id = call_id;
    transcript->at_last = false;
}

static void add_paragraph(server_text *joined, server_field paragraph) {
    size_t length;
    const char *text = field_text(paragraph, &length);
    if (length && joined->length)
        text_append(joined, "\n\n", 2);
    if (length)
        text_append(joined, text, length);
}

void transcript_add_text(server_transcript *transcript, server_field text) {
    add_paragraph(&transcript->content, text);
}

/* The member that holds the text of a part of that type, or NULL. */
static const char *text_key(server_field type) {
    static const char *const keys[][2] = {
        {"text", "text"},       {"input_text", "text"},          {"output_text", "text"},
        {"refusal", "refusal"}, {"tool_reference", "tool_name"},
    };
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (field_equals(type, keys[i][0]))
            return keys[i][1];
    return NULL;
}

void transcript_add_part(server_transcript *transcript, server_field part) {
    server_field type = field_required(part, "type");
    bool in_question = transcript->at_last && transcript->role == TRANSCRIPT_USER;
    const char *key = text_key(type);
    const char *stand_in = media_stand_in(transcript->exchange, part, in_question);
    if (key)
        transcript_add_text(transcript, field_required(part, key));
    else if (stand_in)
        text_printf(&transcript->content, "%s%s", transcript->content.length ? "\n\n" : "",
                    stand_in);
    else
        field_fail(type, "\"%.40s\" is not supported here", field_string(type, ""));
}

void transcript_add_content(server_transcript *transcript, server_field content) {
    if (field_is(content, json_type_string))
        transcript_add_text(transcript, content);
    else
        for (size_t i = 0, count = field_count(content, SIZE_MAX); i < count; i++)
            transcript_add_part(transcript, field_item(content, i));
}

void transcript_add_reasoning(server_transcript *transcript, server_field text) {
    transcript_turn_to(transcript, TRANSCRIPT_ASSISTANT);
    add_paragraph(&transcript->reasoning, text);
}

server_text *transcript_begin_call(server_transcript *transcript, const char *id,
                                   const char *name) {
    transcript_turn_to(transcript, TRANSCRIPT_ASSISTANT);
    text_json(&transcript->calls,
              "{'id':%s,'type':'function','function':{'name':%s,'arguments':", id, name);
    return &transcript->calls;
}

void transcript_end_call(server_transcript *transcript) {
    text_json(&transcript->calls, "}}");
}

json_object *transcript_finish(server_transcript *transcript, server_field source) {
    if (transcript->role == TRANSCRIPT_NOBODY)
        field_fail(source, "must not be empty");
    end_message(transcript);
    text_json(&transcript->messages, "]");
    return http_parse(transcript->exchange, &transcript->messages);
}
