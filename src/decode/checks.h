/* Checks of a reply's options, with errors that name the field. */
#ifndef SK_DECODE_CHECKS_H
#define SK_DECODE_CHECKS_H

#include "saker/generate.h"

#include "base/error.h"

/* Checks the numbers, the ids and the lists' pointers, so that the parts of a decoder need not.
 * Strings are checked by those that copy them. */
saker_status sk_check_generate_options(const saker_generate_options *options, int32_t vocabulary,
                                       saker_error *error);

/* Fails unless all tokens are in the vocabulary. `name` starts the message. */
saker_status sk_check_tokens(const char *name, saker_token_span span, int32_t vocabulary,
                             saker_error *error);

/* Fails unless `string` is UTF-8 of 1 to `most` bytes. The message calls it "it". */
saker_status sk_check_string(const char *string, size_t most, saker_error *error);

#endif
