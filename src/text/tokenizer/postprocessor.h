/* The stage that puts tokens such as BOS round an encoded text. */
#ifndef SK_TEXT_TOKENIZER_POSTPROCESSOR_H
#define SK_TEXT_TOKENIZER_POSTPROCESSOR_H

#include "base/json.h"
#include "text/tokenizer/tokenizer.h"

/* Starts as {0}. */
typedef struct sk_postprocessor {
    sk_token_list before, after;
} sk_postprocessor;

saker_status sk_postprocessor_read(json_object *pipeline, int32_t token_count,
                                   sk_postprocessor *postprocessor, saker_error *error);
void sk_postprocessor_free(sk_postprocessor *postprocessor);

/* Wraps the tokens from `start` on. What goes before is left out if they start with it already. */
saker_status sk_postprocess(const sk_postprocessor *postprocessor, sk_token_list *tokens,
                            size_t start, saker_error *error);

#endif
