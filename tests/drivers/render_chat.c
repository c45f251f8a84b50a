/* Answers each line of JSON on standard input with one on standard output.
 *
 *   render_chat                     {"template", "variables"} gives {"text", "literal"}, where
 *                                   "literal" is the text with only its literal bytes
 *   render_chat MODEL [TEMPLATE]    a conversation gives {"text", "ids"}
 *
 * A failure gives {"error"}. */
#include <stdio.h>
#include <stdlib.h>

#include "saker/saker.h"

#include "text/chat/conversation.h"
#include "text/template/template.h"

static void add_text(json_object *reply, const char *key, const char *text, size_t size) {
    json_object_object_add(reply, key, json_object_new_string_len(size ? text : "", (int)size));
}

static saker_status render(json_object *request, json_object *reply, saker_error *error) {
    sk_template *compiled;
    SK_TRY(sk_template_compile(sk_json_bytes(sk_json_get(request, "template")), &compiled, error));
    sk_rendered out = {0};
    saker_status status =
        sk_template_render(compiled, sk_json_get(request, "variables"), &out, error);
    if (status == SAKER_OK) {
        add_text(reply, "text", out.text.data, out.text.size);
        size_t kept = 0;
        for (size_t i = 0; i < out.text.size; i++)
            if (out.literal.data[i])
                out.text.data[kept++] = out.text.data[i];
        add_text(reply, "literal", out.text.data, kept);
    }
    sk_buffer_free(&out.text);
    sk_buffer_free(&out.literal);
    sk_template_free(compiled);
    return status;
}

static saker_status answer_template(sk_bytes line, json_object *reply, saker_error *error) {
    json_object *request;
    SK_TRY(sk_json_parse(line, "the request", &request, error));
    saker_status status = render(request, reply, error);
    json_object_put(request);
    return status;
}

static saker_status answer_chat(const saker_tokenizer *tokenizer, sk_bytes line, json_object *reply,
                                saker_error *error) {
    saker_prompt prompt;
    SK_TRY(saker_encode_chat(tokenizer, line.data, line.size, &prompt, error));
    add_text(reply, "text", prompt.text, prompt.length);
    json_object *ids = json_object_new_array();
    for (size_t i = 0; i < prompt.count; i++)
        json_object_array_add(ids, json_object_new_int(prompt.tokens[i]));
    json_object_object_add(reply, "ids", ids);
    saker_prompt_clear(&prompt);
    return SAKER_OK;
}

int main(int count, char **arguments) {
    saker_error error;
    saker_tokenizer *tokenizer = NULL;
    saker_tokenizer_options options = {.size = sizeof options,
                                       .template_file = count > 2 ? arguments[2] : NULL};
    if (count > 1 && saker_tokenizer_load(arguments[1], &options, &tokenizer, &error) != SAKER_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
        json_object *reply = json_object_new_object();
        sk_bytes request = {line, (size_t)size};
        saker_status status = tokenizer ? answer_chat(tokenizer, request, reply, &error)
                                        : answer_template(request, reply, &error);
        if (status != SAKER_OK)
            json_object_object_add(reply, "error", json_object_new_string(error.message));
        puts(json_object_to_json_string(reply));
        json_object_put(reply);
    }
    free(line);
    saker_tokenizer_free(tokenizer);
    return 0;
}
