#include "text/chat/conversation.h"

#include <string.h>

#include "base/number.h"
#include "text/template/template.h"

sk_bytes sk_json_bytes(json_object *string) {
    return (sk_bytes){json_object_get_string(string), (size_t)json_object_get_string_len(string)};
}

saker_status sk_json_share(json_object *object, const char *key, json_object *value,
                           saker_error *error) {
    if (value)
        return sk_json_put(object, key, json_object_get(value), error);
    return json_object_object_add(object, key, NULL) == 0 ? SAKER_OK : sk_fail_memory(error);
}

saker_status sk_json_expect(json_object *value, const char *key, json_type type,
                            saker_error *error) {
    if (json_object_is_type(value, type))
        return SAKER_OK;
    const char *expected = type == json_type_array    ? "a list"
                           : type == json_type_object ? "an object"
                                                      : "a string";
    if (!key)
        return sk_fail(error, SAKER_ERROR_FORMAT, "must be %s", expected);
    return sk_fail(error, SAKER_ERROR_FORMAT, "\"%s\" must be %s", key, expected);
}

bool sk_json_is_text(json_object *value, const char *text) {
    return json_object_is_type(value, json_type_string) &&
           sk_json_bytes(value).size == strlen(text) &&
           strcmp(json_object_get_string(value), text) == 0;
}

typedef saker_status item_fn(json_object *item, void *context, saker_error *error);

/* Visits the objects in the list `key`, if there is one. `visit` may be NULL. */
static saker_status each_object(json_object *parent, const char *key, item_fn *visit, void *context,
                                saker_error *error) {
    json_object *list = sk_json_get(parent, key);
    if (!list)
        return SAKER_OK;
    SK_TRY(sk_json_expect(list, key, json_type_array, error));
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        json_object *item = json_object_array_get_idx(list, i);
        saker_status status = sk_json_expect(item, NULL, json_type_object, error);
        if (status == SAKER_OK && visit)
            status = visit(item, context, error);
        SK_TRY(sk_error_context(status, error, "%s[%zu]", key, i));
    }
    return SAKER_OK;
}

/* Some templates spell a control token with the role, as in '<|' + role + '|>'. Any other role
 * stays literal, or a message could end its own turn. */
static saker_status read_role(json_object *message, saker_error *error) {
    static const char *const roles[] = {"system", "developer", "user",    "assistant",  "model",
                                        "tool",   "function",  "ipython", "observation"};
    json_object *role = sk_json_get(message, "role");
    SK_TRY(sk_json_expect(role, "role", json_type_string, error));
    for (size_t i = 0; i < SK_COUNT(roles); i++)
        if (sk_json_is_text(role, roles[i]))
            sk_template_trust(role);
    return SAKER_OK;
}

static saker_status add_part(json_object *part, void *joined, saker_error *error) {
    json_object *type = sk_json_get(part, "type"), *text = sk_json_get(part, "text");
    if (type && !sk_json_is_text(type, "text"))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "only text is supported, not the type %.60s",
                       json_object_to_json_string(type));
    SK_TRY(sk_json_expect(text, "text", json_type_string, error));
    sk_bytes bytes = sk_json_bytes(text);
    sk_buffer_append(joined, bytes.data, bytes.size);
    return sk_buffer_status(joined, error);
}

/* Parts are joined, since most templates take only a string. */
static saker_status read_content(json_object *message, sk_message_form *form, saker_error *error) {
    json_object *content = sk_json_get(message, "content");
    form->found |= content ? 0 : SK_FORM_EMPTY_CONTENT;
    if (!content && form->wanted & SK_FORM_EMPTY_CONTENT)
        return sk_json_put(message, "content", json_object_new_string(""), error);
    bool is_result = json_object_is_type(content, json_type_object) &&
                     sk_json_is_text(sk_json_get(message, "role"), "tool");
    if (!content || is_result || json_object_is_type(content, json_type_string))
        return SAKER_OK;
    if (!json_object_is_type(content, json_type_array))
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "\"content\" must be a string, a list of text parts or null");
    sk_buffer joined = {0};
    saker_status status = each_object(message, "content", add_part, &joined, error);
    if (status == SAKER_OK)
        status = sk_json_put(
            message, "content",
            json_object_new_string_len(joined.data ? joined.data : "", (int)joined.size), error);
    sk_buffer_free(&joined);
    return status;
}

static saker_status read_tool_call(json_object *call, void *context, saker_error *error) {
    sk_message_form *form = context;
    json_object *function = sk_json_get(call, "function");
    function = function ? function : call;
    SK_TRY(sk_json_expect(function, "function", json_type_object, error));
    SK_TRY(sk_json_expect(sk_json_get(function, "name"), "name", json_type_string, error));
    json_object *arguments = sk_json_get(function, "arguments");
    if (json_object_is_type(arguments, json_type_object))
        return SAKER_OK;
    if (arguments && !json_object_is_type(arguments, json_type_string))
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "\"arguments\" must be an object, or a string that holds one");
    form->found |= arguments ? SK_FORM_TEXT_ARGUMENTS : 0;
    if (arguments && form->wanted & SK_FORM_TEXT_ARGUMENTS)
        return SAKER_OK;
    json_object *parsed;
    if (arguments && sk_json_bytes(arguments).size)
        SK_TRY(sk_json_parse(sk_json_bytes(arguments), "\"arguments\"", &parsed, error));
    else
        parsed = json_object_new_object();
    return sk_json_put(function, "arguments", parsed, error);
}

/* Templates read a message's reasoning under either of two names, and clients send three. */
static saker_status read_reasoning(json_object *message, saker_error *error) {
    static const char *const names[] = {"reasoning_content", "thinking", "reasoning"};
    json_object *reasoning = NULL;
    for (size_t i = 0; !reasoning && i < SK_COUNT(names); i++)
        reasoning = sk_json_get(message, names[i]);
    for (size_t i = 0; reasoning && i < 2; i++)
        if (!sk_json_get(message, names[i]))
            SK_TRY(sk_json_share(message, names[i], reasoning, error));
    return SAKER_OK;
}

static saker_status read_message(json_object *message, void *form, saker_error *error) {
    json_object_object_foreach(message, key, member) {
        bool lists_no_calls = strcmp(key, "tool_calls") == 0 &&
                              json_object_is_type(member, json_type_array) &&
                              !json_object_array_length(member);
        if (!member || lists_no_calls)
            json_object_object_del(message, key);
    }
    SK_TRY(read_role(message, error));
    SK_TRY(read_content(message, form, error));
    SK_TRY(each_object(message, "tool_calls", read_tool_call, form, error));
    return read_reasoning(message, error);
}

static saker_status read_keyword_arguments(json_object *conversation, json_object *variables,
                                           saker_error *error) {
    json_object *arguments = sk_json_get(conversation, "chat_template_kwargs");
    if (!arguments)
        return SAKER_OK;
    SK_TRY(sk_json_expect(arguments, "chat_template_kwargs", json_type_object, error));
    json_object_object_foreach(arguments, key, member) {
        if (strcmp(key, "messages") == 0 || strcmp(key, "tools") == 0)
            return sk_fail(error, SAKER_ERROR_FORMAT,
                           "\"%s\" belongs beside \"chat_template_kwargs\", not in it", key);
        SK_TRY(sk_json_share(variables, key, member, error));
    }
    return SAKER_OK;
}

saker_status sk_conversation_read(json_object *conversation, sk_message_form *form,
                                  json_object *variables, saker_error *error) {
    json_object *messages = sk_json_get(conversation, "messages");
    SK_TRY(sk_json_expect(messages, "messages", json_type_array, error));
    if (!json_object_array_length(messages))
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"messages\" must not be empty");
    SK_TRY(each_object(conversation, "messages", read_message, form, error));
    SK_TRY(sk_json_share(variables, "messages", messages, error));

    SK_TRY(each_object(conversation, "tools", NULL, NULL, error));
    json_object *tools = sk_json_get(conversation, "tools");
    SK_TRY(sk_json_share(variables, "tools",
                         tools && json_object_array_length(tools) ? tools : NULL, error));
    SK_TRY(sk_json_share(variables, "documents", NULL, error));

    SK_TRY(sk_json_bool(conversation, "continue_final_message", &form->continues, error));
    bool add_prompt = !form->continues;
    SK_TRY(sk_json_bool(conversation, "add_generation_prompt", &add_prompt, error));
    if (add_prompt && form->continues)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "\"continue_final_message\" rules out \"add_generation_prompt\"");
    SK_TRY(sk_json_put(variables, "add_generation_prompt", json_object_new_boolean(add_prompt),
                       error));
    return read_keyword_arguments(conversation, variables, error);
}
