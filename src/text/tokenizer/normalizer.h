/* The stage that rewrites text before it is split. */
#ifndef SK_TEXT_TOKENIZER_NORMALIZER_H
#define SK_TEXT_TOKENIZER_NORMALIZER_H

#include "text/tokenizer/component.h"
#include "text/tokenizer/unicode_form.h"

typedef struct sk_normalizer_step {
    enum {
        SK_NORMALIZE_FORM,
        SK_NORMALIZE_LOWERCASE,
        SK_NORMALIZE_PREPEND,
        SK_NORMALIZE_REPLACE,
        SK_NORMALIZE_STRIP,
    } kind;
    sk_unicode_form form;
    sk_regex pattern;
    sk_bytes content; /* what is prepended, or put in place of the pattern */
    bool strip_left, strip_right;
} sk_normalizer_step;

/* Starts as {0}, and borrows from the pipeline's JSON. */
typedef struct sk_normalizer {
    sk_normalizer_step steps[SK_MAX_COMPONENTS];
    size_t count;
} sk_normalizer;

saker_status sk_normalizer_read(json_object *pipeline, sk_normalizer *normalizer,
                                saker_error *error);
void sk_normalizer_free(sk_normalizer *normalizer);

/* One thread's memory for normalizing. Starts as {0}. */
typedef struct sk_normalizer_scratch {
    sk_span_buffer buffers[2];
    sk_matcher matcher;
} sk_normalizer_scratch;

/* Replaces `*text` by a span that lasts until the scratch is next used. Prepended text is never
 * marked as literal. */
saker_status sk_normalize(const sk_normalizer *normalizer, sk_normalizer_scratch *scratch,
                          sk_span *text, saker_error *error);
void sk_normalizer_scratch_free(sk_normalizer_scratch *scratch);

#endif
