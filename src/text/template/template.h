/* Jinja templates, rendered as `transformers` renders chat templates. docs/templates.md lists
 * what is covered. */
#ifndef SK_TEXT_TEMPLATE_TEMPLATE_H
#define SK_TEXT_TEMPLATE_TEMPLATE_H

#include "base/json.h"

/* Immutable once compiled, and safe from several threads. */
typedef struct sk_template sk_template;

/* The source may have a BOM and any line ends, and is not kept. Errors start with the line. */
saker_status sk_template_compile(sk_bytes source, sk_template **compiled, saker_error *error);
void sk_template_free(sk_template *compiled);

/* Whether any expression reads a variable of this name. */
bool sk_template_reads(const sk_template *compiled, const char *variable);

/* Starts as {0}; free both buffers. */
typedef struct sk_rendered {
    sk_buffer text;
    sk_buffer literal; /* a bool for each byte of the text: it came from a variable */
} sk_rendered;

/* Marks a JSON string, so that its bytes count as the template's own and not as literal. */
void sk_template_trust(json_object *string);

/* Appends to `rendered`. The members of the object `variables` are the template's variables.
 * A call of raise_exception gives SAKER_ERROR_ARGUMENT. */
saker_status sk_template_render(const sk_template *compiled, json_object *variables,
                                sk_rendered *rendered, saker_error *error);

#endif
