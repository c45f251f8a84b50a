/* Python's operators, and Jinja's ways into an object. */
#ifndef SK_TEXT_TEMPLATE_OPERATORS_H
#define SK_TEXT_TEMPLATE_OPERATORS_H

#include "text/template/value.h"

typedef enum sk_operator {
    SK_OPERATOR_EQUAL, /* comparisons, up to NOT_IN */
    SK_OPERATOR_NOT_EQUAL,
    SK_OPERATOR_LESS,
    SK_OPERATOR_LESS_OR_EQUAL,
    SK_OPERATOR_GREATER,
    SK_OPERATOR_GREATER_OR_EQUAL,
    SK_OPERATOR_IN,
    SK_OPERATOR_NOT_IN,
    SK_OPERATOR_ADD,
    SK_OPERATOR_SUBTRACT,
    SK_OPERATOR_CONCATENATE,
    SK_OPERATOR_MULTIPLY,
    SK_OPERATOR_DIVIDE,
    SK_OPERATOR_FLOOR_DIVIDE,
    SK_OPERATOR_MODULO,
    SK_OPERATOR_POWER,
} sk_operator;

const char *sk_operator_spelling(sk_operator operation);
sk_value sk_operate(sk_run *run, sk_operator operation, sk_value left, sk_value right);

/* access.c. What is missing is undefined, but looking into an undefined value fails. */

/* object.name: a method, or else an item. */
sk_value sk_get_attribute(sk_run *run, sk_value object, const sk_string *name);

/* object[key]: an item, or else a method. */
sk_value sk_get_item(sk_run *run, sk_value object, sk_value key);

/* object[start:stop:step] */
sk_value sk_get_slice(sk_run *run, sk_value object, sk_value start, sk_value stop, sk_value step);

#endif
