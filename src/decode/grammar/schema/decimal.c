#include "decode/grammar/schema/decimal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"

#define ALL_WHOLE 0x1p53 /* from here on, doubles have no fraction */
#define TOO_LARGE 1e19

/* digits * 10^exponent */
typedef struct scientific {
    int64_t digits;
    int exponent;
} scientific;

sk_decimal sk_power_of_ten(int exponent) {
    sk_decimal power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

bool sk_is_exact_number(json_object *value) {
    if (json_object_is_type(value, json_type_double))
        return isfinite(json_object_get_double(value));
    return json_object_is_type(value, json_type_int) && json_object_get_int64(value) != INT64_MIN &&
           json_object_get_uint64(value) != UINT64_MAX;
}

/* Whatever the locale writes as the point, it reads back, and we pass over. */
static scientific shortest_form(double value) {
    char text[64];
    int places = -1;
    do
        snprintf(text, sizeof text, "%.*e", ++places, fabs(value));
    while (places < 16 && strtod(text, NULL) != fabs(value));
    int64_t digits = 0;
    const char *next = text;
    for (; *next != 'e'; next++)
        if (*next >= '0' && *next <= '9')
            digits = 10 * digits + (*next - '0');
    return (scientific){value < 0 ? -digits : digits, (int)strtol(next + 1, NULL, 10) - places};
}

/* Rounds up if `direction` is 1, and down if it is -1. */
static sk_decimal round_small(double value, int direction) {
    scientific form = shortest_form(value);
    int shift = form.exponent + SK_FRACTION_DIGITS;
    if (shift >= 0)
        return form.digits * sk_power_of_ten(shift);
    sk_decimal divisor = sk_power_of_ten(SK_MIN(-shift, 20));
    return form.digits / divisor + (form.digits % divisor * direction > 0 ? direction : 0);
}

/* A number of ALL_WHOLE or more. Those beyond our digits all come out just beyond them. */
static sk_decimal large_whole(json_object *number) {
    double value = json_object_get_double(number);
    if (json_object_is_type(number, json_type_int))
        return value < 0 ? (sk_decimal)json_object_get_int64(number)
                         : (sk_decimal)json_object_get_uint64(number);
    return (sk_decimal)fmax(-TOO_LARGE, fmin(value, TOO_LARGE));
}

sk_decimal sk_decimal_bound(json_object *bound, int direction, bool exclusive) {
    double value = json_object_get_double(bound);
    if (fabs(value) >= ALL_WHOLE)
        return (large_whole(bound) + (exclusive ? direction : 0)) *
               sk_power_of_ten(SK_FRACTION_DIGITS);
    return round_small(exclusive ? nextafter(value, direction * TOO_LARGE) : value, direction);
}

bool sk_decimal_of(json_object *number, sk_decimal *decimal) {
    *decimal = sk_decimal_bound(number, 1, false);
    return *decimal == sk_decimal_bound(number, -1, false) &&
           (json_object_is_type(number, json_type_int) ||
            fabs(json_object_get_double(number)) < TOO_LARGE);
}

void sk_write_number(json_object *number, sk_buffer *text) {
    sk_decimal decimal, one = sk_power_of_ten(SK_FRACTION_DIGITS);
    if (!sk_decimal_of(number, &decimal)) {
        scientific form = shortest_form(json_object_get_double(number));
        sk_buffer_printf(text, "%" PRId64 "e%d", form.digits, form.exponent);
        return;
    }
    sk_decimal magnitude = decimal < 0 ? -decimal : decimal;
    sk_buffer_printf(text, "%s%" PRIu64, decimal < 0 ? "-" : "", (uint64_t)(magnitude / one));
    uint64_t fraction = (uint64_t)(magnitude % one);
    int places = SK_FRACTION_DIGITS;
    for (; fraction && fraction % 10 == 0; fraction /= 10)
        places--;
    if (fraction)
        sk_buffer_printf(text, ".%0*" PRIu64, places, fraction);
}
