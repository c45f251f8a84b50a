/* The route, and the fields of its request. */
#include "server/responses/responses.h"

#include "server/responses/input.h"
#include "server/responses/output.h"

static void refuse_stored_state(server_field body) {
    static const char *const keys[] = {"previous_response_id", "conversation", "prompt"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        server_field field = field_get(body, keys[i]);
        if (field.json)
            field_fail(field, "is not supported: nothing is stored, so send all of it in input");
    }
}

static void refuse_other_features(server_field body) {
    server_field background = field_get(body, "background"), include = field_get(body, "include");
    server_field top_logprobs = field_get(body, "top_logprobs");
    field_refuse(field_get(body, "context_management"));
    field_refuse(field_get(body, "moderation"));
    if (field_bool(background, false))
        field_refuse(background);
    if (field_integer(top_logprobs, 0, SAMPLING_MAX_TOP_LOGPROBS, 0))
        field_refuse(top_logprobs);
    for (size_t i = 0, count = field_count(include, SIZE_MAX); i < count; i++)
        if (field_equals(field_item(include, i), "message.output_text.logprobs"))
            field_refuse(field_item(include, i));
}

static void read_format(server_field format, chat_request *request) {
    static const char *const types[] = {"text", "json_object", "json_schema", NULL};
    server_field type = field_required(format, "type");
    field_choice(type, types, 0);
    request->json_object = field_equals(type, "json_object");
    request->schema_field = "text.format.schema";
    if (field_equals(type, "json_schema"))
        request->schema = field_object(field_required(format, "schema"));
}

/* Writes the body's member as it came, or else the JSON `fallback`. */
static void repeat(server_field body, const char *key, const char *fallback, server_text *out) {
    json_object *value = field_get(body, key).json;
    text_json(out, "%s:", key);
    if (value)
        text_json(out, "%p", (void *)value);
    else
        text_printf(out, "%s", fallback);
}

static json_object *repeat_settings(http_exchange *exchange, const responses_tools *tools) {
    server_field body = http_body(exchange);
    server_text json = {0};
    field_object(field_get(body, "metadata"));
    text_json(&json, "{'store':false,'truncation':'disabled','tools':%p", (void *)tools->offered);
    repeat(body, "instructions", "null", &json);
    repeat(body, "max_output_tokens", "null", &json);
    repeat(body, "metadata", "{}", &json);
    repeat(body, "parallel_tool_calls", "true", &json);
    repeat(body, "reasoning", "null", &json);
    repeat(body, "temperature", "1", &json);
    repeat(body, "text", "{\"format\":{\"type\":\"text\"}}", &json);
    repeat(body, "tool_choice", "\"auto\"", &json);
    repeat(body, "top_p", "1", &json);
    text_json(&json, "}");
    return http_parse(exchange, &json);
}

void responses_create(http_exchange *exchange) {
    static const reply_writer writer = {.write_event = responses_write_event,
                                        .write_whole = responses_write_whole};
    server_field body = http_body(exchange);
    refuse_stored_state(body);
    refuse_other_features(body);
    responses_state *state = http_allocate(exchange, 1, sizeof *state);
    if (!state)
        return;

    chat_request request = {.messages = responses_read_input(exchange), .messages_field = "input"};
    state->tools = responses_read_tools(exchange, &request);
    chat_read_effort(field_get(field_get(body, "reasoning"), "effort"), &request);
    read_format(field_get(field_get(body, "text"), "format"), &request);
    request.stream = field_bool(field_get(body, "stream"), false);
    request.sampling = sampling_read(exchange);
    sampling_read_limit(field_get(body, "max_output_tokens"), 1, &request.sampling);
    state->settings = repeat_settings(exchange, &state->tools);
    chat_respond(exchange, &request, &writer, state);
}
