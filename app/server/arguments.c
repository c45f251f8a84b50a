#include "server/arguments.h"

#include "server/parse.h"

json_object *arguments_parse(const char *text, size_t length, server_text *out) {
    server_fault fault = {0};
    server_text copy = {0};
    text_append(&copy, text, length);
    json_object *arguments = copy.length ? parse_json(&copy, "arguments", &fault) : NULL;
    out->failed |= copy.failed || fault.status >= 500;
    text_free(&copy);
    if (json_object_is_type(arguments, json_type_object))
        return arguments;
    json_object_put(arguments);
    return NULL;
}

void arguments_write(const char *text, size_t length, server_text *out) {
    json_object *arguments = arguments_parse(text, length, out);
    if (arguments)
        text_append(out, text, length); /* json-c would clamp a large number */
    else
        text_json(out, "{}");
    json_object_put(arguments);
}
