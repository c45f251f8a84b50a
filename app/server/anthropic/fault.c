#include "server/anthropic/anthropic.h"

#include <string.h>

static const char *error_type(int status) {
    switch (status) {
    case 401: return "authentication_error";
    case 403: return "permission_error";
    case 404: return "not_found_error";
    case 413: return "request_too_large";
    case 429: return "rate_limit_error";
    case 503: return "overloaded_error";
    default: return status < 500 ? "invalid_request_error" : "api_error";
    }
}

void anthropic_write_fault(const server_fault *fault, server_text *out) {
    text_json(out, "{'type':'error','error':{'type':%s", error_type(fault->status));
    /* Claude Code shortens its conversation when it reads these words and numbers. */
    if (fault->code && strcmp(fault->code, FAULT_CONTEXT_LENGTH) == 0)
        text_json(out, "'message':'prompt is too long: %zu tokens > %zu maximum (%s)'",
                  fault->prompt_tokens, fault->max_context - 1, fault->message);
    else
        text_json(out, "'message':%s", fault->message);
    text_json(out, "}}");
}
