/* Grammars: which replies are allowed. Generation masks every token that would leave one. */
#ifndef SAKER_GRAMMAR_H
#define SAKER_GRAMMAR_H

#include "saker/common.h"
#include "saker/tokenizer.h"

/* Immutable, so any number of replies and threads may share one. */
typedef struct saker_grammar saker_grammar;

/* Compiles a JSON Schema, given as JSON text; {"type": "object"} allows any object. A schema that
 * cannot be enforced fails with the path of the keyword. The tokenizer must outlive the grammar,
 * and its first grammar also indexes its vocabulary. */
SAKER_API saker_status saker_grammar_from_schema(const saker_tokenizer *tokenizer,
                                                 const char *schema, size_t length,
                                                 saker_grammar **grammar, saker_error *error);
SAKER_API void saker_grammar_free(saker_grammar *grammar);

#endif
