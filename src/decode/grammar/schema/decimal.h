/* The numbers of a schema as exact decimals. A double counts as its shortest decimal form, which
 * is what its author wrote. */
#ifndef SK_DECODE_GRAMMAR_SCHEMA_DECIMAL_H
#define SK_DECODE_GRAMMAR_SCHEMA_DECIMAL_H

#include "base/json.h"

enum { SK_WHOLE_DIGITS = 19, SK_FRACTION_DIGITS = 18 };

/* What it costs the compiler to read or write a few decimals. */
enum { SK_DECIMAL_STEPS = 200 };

/* In units of the last digit of the fraction. */
typedef __int128 sk_decimal;

sk_decimal sk_power_of_ten(int exponent);

/* Whether a value is a finite number that json-c has not cut to 64 bits. */
bool sk_is_exact_number(json_object *value);

/* The outermost decimal that keeps within a bound, also after a reader rounds it to a double.
 * `direction` is 1 for a lower bound, -1 for an upper one. */
sk_decimal sk_decimal_bound(json_object *bound, int direction, bool exclusive);

/* False if the number has too many digits. */
bool sk_decimal_of(json_object *number, sk_decimal *decimal);

/* Equal numbers get equal text: 1.0 is written as 1. */
void sk_write_number(json_object *number, sk_buffer *text);

#endif
