/* Deciders over a tiny model, with the toy model's tokenizer. */
#ifndef TESTS_TOY_DECIDER_H
#define TESTS_TOY_DECIDER_H

#include "toy_model.h"

/* A fixture with a chat template. It is not exact. Call load_toy_model first. */
saker_model *load_deciding_model(const char *fixture);

/* A boolean, five colliding choices, and a field of `count` words of a, b and c. */
sk_buffer toy_schema_text(size_t count);

/* Checks that two decisions have the same bits. */
void check_same_answers(const saker_schema *schema, const saker_decision *actual,
                        const saker_decision *expected);

#endif
