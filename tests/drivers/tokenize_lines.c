/* Usage: tokenize_lines TOKENIZER_JSON
 *
 * Answers each line of standard input, a JSON object, with one line of JSON:
 *   {"text", "literal"?: [start, end, ...], "add_special"?}  gives the ids; offsets are in bytes
 *   {"ids", "skip_special"?}  gives the text that each id adds, and then the text that is left */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "text/tokenizer/component.h"
#include "text/tokenizer/tokenizer.h"

static size_t length_of(json_object *list) {
    return list ? json_object_array_length(list) : 0;
}

static int number_at(json_object *list, size_t index) {
    return json_object_get_int(json_object_array_get_idx(list, index));
}

static saker_status encode(const sk_tokenizer *tokenizer, json_object *request, json_object *reply,
                           saker_error *error) {
    sk_encode_input input = {.text = sk_component_bytes(sk_json_get(request, "text"))};
    SK_TRY(sk_json_bool(request, "add_special", &input.add_special, error));
    json_object *ranges = sk_json_get(request, "literal");
    bool *literal = calloc(input.text.size + 1, sizeof *literal);
    if (!literal)
        return sk_fail_memory(error);
    for (size_t i = 0; i < length_of(ranges); i += 2)
        for (int offset = number_at(ranges, i); offset < number_at(ranges, i + 1); offset++)
            literal[offset] = true;
    input.literal = ranges ? literal : NULL;

    sk_token_list tokens = {0};
    saker_status status = sk_tokenizer_encode(tokenizer, &input, &tokens, error);
    for (size_t i = 0; i < tokens.count; i++)
        json_object_array_add(reply, json_object_new_int(tokens.items[i]));
    free(tokens.items);
    free(literal);
    return status;
}

static saker_status decode(const sk_tokenizer *tokenizer, json_object *request, json_object *reply,
                           saker_error *error) {
    sk_detokenizer state = {0};
    SK_TRY(sk_json_bool(request, "skip_special", &state.skip_special, error));
    json_object *ids = sk_json_get(request, "ids");
    sk_buffer text = {0};
    for (size_t i = 0; i <= length_of(ids); i++) {
        size_t start = text.size;
        if (i < length_of(ids))
            sk_detokenize(tokenizer, &state, number_at(ids, i), &text);
        else
            sk_detokenize_finish(&state, &text);
        json_object_array_add(reply, json_object_new_string_len(text.data ? text.data + start : "",
                                                                (int)(text.size - start)));
    }
    saker_status status = sk_buffer_status(&text, error);
    sk_buffer_free(&text);
    return status;
}

static saker_status answer(const sk_tokenizer *tokenizer, const char *line, saker_error *error) {
    json_object *request;
    SK_TRY(sk_json_parse((sk_bytes){line, strcspn(line, "\n")}, "request", &request, error));
    json_object *reply = json_object_new_array();
    saker_status status =
        (sk_json_get(request, "text") ? encode : decode)(tokenizer, request, reply, error);
    puts(json_object_to_json_string_ext(reply, JSON_C_TO_STRING_PLAIN));
    json_object_put(reply);
    json_object_put(request);
    return status;
}

int main(int count, char **arguments) {
    if (count != 2)
        return 2;
    saker_error error;
    sk_mapping file = {0};
    sk_buffer image = {0};
    sk_tokenizer *tokenizer = NULL;
    const char *path = arguments[1];
    saker_status status = sk_file_map(path, &file, &error);
    if (status == SAKER_OK)
        status = sk_tokenizer_build((sk_bytes){file.data, file.size}, path, &image, &error);
    if (status == SAKER_OK)
        status = sk_tokenizer_open((sk_bytes){image.data, image.size}, path, &tokenizer, &error);

    char *line = NULL;
    size_t capacity = 0;
    while (status == SAKER_OK && getline(&line, &capacity, stdin) > 0)
        status = answer(tokenizer, line, &error);
    if (status != SAKER_OK)
        fprintf(stderr, "%s\n", error.message);
    free(line);
    sk_tokenizer_close(tokenizer);
    sk_buffer_free(&image);
    sk_file_unmap(&file);
    return status != SAKER_OK;
}
