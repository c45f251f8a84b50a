/* Results as JSON. */
#ifndef SK_ENGINE_DECIDE_REPORT_H
#define SK_ENGINE_DECIDE_REPORT_H

#include "base/buffer.h"
#include "engine/decide/schema.h"

typedef struct sk_naive_reply {
    sk_bytes text; /* valid UTF-8 that starts with a brace */
    size_t tokens, steps;
    double seconds;
} sk_naive_reply;

/* Checks a reply against the schema. Free the JSON `*text` with free. `length` may be NULL. */
saker_status sk_naive_report(const saker_schema *schema, const sk_naive_reply *reply, char **text,
                             size_t *length, saker_error *error);

#endif
