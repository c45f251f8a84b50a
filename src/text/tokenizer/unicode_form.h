/* Unicode's four normalization forms. utf8proc supplies the tables; its own loop would lose the
 * marks, and takes quadratic time on a long run of accents. */
#ifndef SK_TEXT_TOKENIZER_UNICODE_FORM_H
#define SK_TEXT_TOKENIZER_UNICODE_FORM_H

#include "text/tokenizer/text_span.h"

typedef struct sk_unicode_form {
    bool composed, compatible;
} sk_unicode_form;

saker_status sk_unicode_normalize(sk_unicode_form form, sk_span text, sk_span_buffer *out,
                                  saker_error *error);

#endif
