#include "server/openai/chat_messages.h"

#include "server/arguments.h"
#include "server/media.h"

static void set_string(server_field object, const char *key, const char *string) {
    json_object *value = json_object_new_string(string);
    if (value && json_object_object_add(object.json, key, value) == 0)
        return;
    json_object_put(value);
    fault_set_memory(object.fault);
}

static void replace_media(http_exchange *exchange, server_field parts, bool is_question) {
    for (size_t i = 0, count = field_count(parts, SIZE_MAX); i < count; i++) {
        server_field part = field_item(parts, i);
        const char *stand_in = media_stand_in(exchange, part, is_question);
        if (stand_in) {
            set_string(part, "type", "text");
            set_string(part, "text", stand_in);
        }
    }
}

static void mend_calls(server_field calls) {
    for (size_t i = 0, count = field_count(calls, SIZE_MAX); i < count; i++) {
        server_field function = field_get(field_item(calls, i), "function");
        server_field arguments = field_get(function, "arguments");
        if (!field_is(arguments, json_type_string))
            continue;
        size_t length;
        const char *text = field_text(arguments, &length);
        server_text mended = {0};
        arguments_write(text, length, &mended);
        if (mended.failed)
            fault_set_memory(calls.fault);
        else
            set_string(function, "arguments", mended.data);
        text_free(&mended);
    }
}

json_object *openai_read_messages(http_exchange *exchange) {
    static const char *const roles[] = {"system", "developer", "user", "assistant", "tool", NULL};
    server_field messages = field_required(http_body(exchange), "messages");
    size_t count = field_count(messages, SIZE_MAX);
    if (!count)
        field_fail(messages, "must not be empty");
    for (size_t i = 0; i < count; i++) {
        server_field message = field_item(messages, i), role = field_required(message, "role");
        server_field content = field_get(message, "content");
        field_choice(role, roles, 0);
        if (field_is(content, json_type_array))
            replace_media(exchange, content, i + 1 == count && field_equals(role, "user"));
        mend_calls(field_get(message, "tool_calls"));
    }
    return messages.json;
}
