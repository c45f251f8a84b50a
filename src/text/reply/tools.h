/* The tools of a request, checked and laid out for the parser and the grammar. */
#ifndef SK_TEXT_REPLY_TOOLS_H
#define SK_TEXT_REPLY_TOOLS_H

#include "base/arena.h"
#include "base/json.h"

typedef struct sk_parameter {
    const char *name;
    json_object *schema; /* NULL allows any value */
    unsigned kinds;      /* SK_KIND_* */
    bool required;
} sk_parameter;

typedef struct sk_tool {
    const char *name;
    char path[48];       /* of the schema in the request, for messages */
    json_object *schema; /* NULL if the tool takes no arguments */
    bool strict;
    sk_parameter *parameters; /* [parameter_count], in declared order */
    size_t parameter_count;
    sk_parameter others;   /* stands for those not declared; with no kinds if none is expected */
    const char *intricacy; /* a keyword of the schema that the parameters do not express, or NULL */
} sk_tool;

/* Starts as {0}. Once read, any number of threads may look things up. */
typedef struct sk_tools {
    sk_tool *items; /* [count] */
    size_t count;
    json_object *document;
    sk_arena arena;
} sk_tools;

/* `list` is JSON text; empty or null means no tools. Free `tools` also after a failure. */
saker_status sk_tools_read(sk_bytes list, sk_tools *tools, saker_error *error);
void sk_tools_free(sk_tools *tools);

const sk_tool *sk_tools_find(const sk_tools *tools, const char *name); /* or NULL */

/* The kinds of value that an argument of this name may have; any, if it is not expected. */
unsigned sk_tool_kinds(const sk_tool *tool, const char *key);

#endif
