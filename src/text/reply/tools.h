/* The tools of a request, checked and laid out for the parser and the grammar. */
#ifndef SK_TEXT_REPLY_TOOLS_H
#define SK_TEXT_REPLY_TOOLS_H

#include "saker/grammar.h"

#include "text/reply/parameters.h"

typedef struct sk_tool {
    const char *name;
    char path[48];       /* of the schema in the request, for messages */
    json_object *schema; /* NULL if the tool takes no arguments */
    bool strict;
    sk_parameters parameters;
} sk_tool;

/* Starts as {0}. Once read, any number of threads may look things up. */
typedef struct sk_tools {
    sk_tool *items; /* [count] */
    size_t count;
    json_object *document;

    /* The grammar that holds calls to these tools, or NULL; and how to try a text on its rules. */
    const saker_grammar *grammar;
    saker_status (*try_rule)(const saker_grammar *grammar, uint32_t rule, sk_bytes text,
                             bool *matches);
} sk_tools;

/* `list` is JSON text; empty or null means no tools. Free `tools` also after a failure. */
saker_status sk_tools_read(sk_bytes list, sk_tools *tools, saker_error *error);
void sk_tools_free(sk_tools *tools);

const sk_tool *sk_tools_find(const sk_tools *tools, const char *name); /* or NULL */

#endif
