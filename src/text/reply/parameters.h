/* The arguments that a tool's schema declares. XML-style syntaxes write them one by one. */
#ifndef SK_TEXT_REPLY_PARAMETERS_H
#define SK_TEXT_REPLY_PARAMETERS_H

#include "base/json.h"

typedef struct sk_parameter {
    const char *name;    /* NULL for the one that stands for all that are not declared */
    json_object *schema; /* NULL allows any value of the types */
    unsigned types;      /* SK_TYPE_* */
    bool required;
    uint32_t json_rule; /* in the tools' grammar: its values that are no strings */
} sk_parameter;

/* Starts as {0}; free `items`. Borrows from the schema. */
typedef struct sk_parameters {
    sk_parameter *items; /* [count], in declared order; the one without a name, if any, is last */
    size_t count, capacity;
    const char *intricacy; /* a keyword of the schema that the items do not express, or NULL */
} sk_parameters;

saker_status sk_parameters_read(json_object *schema, sk_parameters *parameters, saker_error *error);

/* The one that an argument of this name falls under, or NULL. */
sk_parameter *sk_parameters_find(const sk_parameters *parameters, const char *name);

#endif
