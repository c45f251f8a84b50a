/* What stands behind the public schema. */
#ifndef SK_ENGINE_DECIDE_SCHEMA_H
#define SK_ENGINE_DECIDE_SCHEMA_H

#include "saker/decide.h"

#include "base/arena.h"

typedef struct sk_field {
    saker_field shown;
    const char *key;           /* the name as a JSON string */
    const char *const *values; /* [choice_count], each choice as a JSON value */
    size_t first_choice;       /* where its part starts in an array of all fields' choices */
} sk_field;

struct saker_schema {
    sk_field *fields; /* [field_count] */
    size_t field_count;
    size_t choice_count; /* of all fields */
    const char *context;
    const char *json; /* without the preset round it */
    sk_arena arena;
};

#endif
