#include "server/arguments.h"

#include "server/parse.h"

json_object *arguments_parse(const reply_call *call, server_text *out) {
    if (!call->arguments.length)
        return NULL;
    server_fault fault = {0};
    server_text copy = {0};
    text_append(&copy, call->arguments.data, call->arguments.length);
    json_object *arguments = copy.failed ? NULL : parse_json(&copy, "arguments", &fault);
    out->failed |= copy.failed || fault.status >= 500;
    text_free(&copy);
    return arguments;
}
