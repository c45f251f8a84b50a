/* Numbers to text and back. The locale decides the C library's decimal point, so none is ever
 * passed to strtod, and the one that printf writes is replaced. */
#include "text/template/value.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

enum { MAX_PRECISION = 100, MAX_EXPONENT = 100000000 };

int sk_digit_value(char character) {
    if (character >= '0' && character <= '9')
        return character - '0';
    int lower = character | 0x20;
    return lower >= 'a' && lower <= 'z' ? lower - 'a' + 10 : 36;
}

void sk_print_float_as(sk_writer *out, double number, char conversion, int precision) {
    if (precision > MAX_PRECISION)
        sk_run_stop(out->run, SAKER_ERROR_LIMIT, "a precision is limited to %d digits",
                    MAX_PRECISION);
    sk_run_spend(out->run, 16);
    char text[512], format[] = {'%', '.', '*', conversion, '\0'};
    snprintf(text, sizeof text, format, precision, isnan(number) ? fabs(number) : number);
    size_t whole = strspn(text, "-0123456789"), point = strcspn(text + whole, "0123456789eE");
    if (!isfinite(number) || !point) {
        sk_writer_add_text(out, text);
        return;
    }
    text[whole] = '.';
    sk_writer_add_bytes(out, (sk_bytes){text, whole + 1}, false);
    sk_writer_add_text(out, text + whole + point);
}

void sk_print_float(sk_writer *out, double number) {
    if (!isfinite(number)) {
        sk_print_float_as(out, number, 'f', 0);
        return;
    }
    char text[48];
    int precision = 0;
    for (;; precision++) {
        sk_run_spend(out->run, 16);
        snprintf(text, sizeof text, "%.*e", precision, number);
        if (precision == 16 || strtod(text, NULL) == number)
            break;
    }
    int exponent = (int)strtol(strrchr(text, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        sk_print_float_as(out, number, 'e', precision);
    else
        sk_print_float_as(out, number, 'f', SK_MAX(precision - exponent, 1));
}

/* What is left of a number's text, without the white space round it. */
typedef struct cursor {
    const char *next, *end;
} cursor;

static cursor trimmed(sk_run *run, const sk_string *text) {
    sk_run_spend(run, text->size);
    size_t begin = sk_string_skip_space(text, 0, text->size);
    return (cursor){text->data + begin,
                    text->data + sk_string_skip_space_back(text, begin, text->size)};
}

static bool take(cursor *text, const char *choices) {
    bool found = text->next < text->end && *text->next && strchr(choices, *text->next);
    text->next += found;
    return found;
}

static bool take_minus(cursor *text) {
    return !take(text, "+") && take(text, "-");
}

/* Returns the next digit, or -1. An underscore may come before any but the first. */
static int take_digit(cursor *text, int base, bool first) {
    const char *digit = text->next + (!first && text->next < text->end && *text->next == '_');
    if (digit >= text->end || sk_digit_value(*digit) >= base)
        return -1;
    text->next = digit + 1;
    return sk_digit_value(*digit);
}

static int take_base_prefix(cursor *text, int base) {
    if (text->end - text->next > 2 && text->next[0] == '0') {
        int letter = text->next[1] | 0x20;
        int named = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 0;
        if (named && (!base || base == named)) {
            text->next += 2;
            return named;
        }
    }
    return base ? base : 10;
}

bool sk_parse_integer(sk_run *run, const sk_string *text, int base, int64_t *number) {
    cursor rest = trimmed(run, text);
    int sign = take_minus(&rest) ? -1 : 1, digit;
    base = take_base_prefix(&rest, base);
    bool first = true, overflow = false;
    for (*number = 0; (digit = take_digit(&rest, base, first)) >= 0; first = false)
        overflow |= __builtin_mul_overflow(*number, base, number) ||
                    __builtin_add_overflow(*number, sign * digit, number);
    bool valid = !first && rest.next == rest.end;
    if (valid && overflow)
        sk_run_stop(run, SAKER_ERROR_LIMIT, "integers are limited to 64 bits");
    return valid;
}

static size_t copy_digits(cursor *text, char *out) {
    size_t count = 0;
    for (int digit; (digit = take_digit(text, 10, count == 0)) >= 0;)
        out[count++] = (char)('0' + digit);
    return count;
}

static bool is_word(cursor text, const char *word) {
    size_t size = strlen(word), matched = 0;
    if ((size_t)(text.end - text.next) != size)
        return false;
    while (matched < size && (text.next[matched] | 0x20) == word[matched])
        matched++;
    return matched == size;
}

bool sk_parse_float(sk_run *run, const sk_string *text, double *number) {
    enum { EXPONENT_ROOM = 24 };
    cursor rest = trimmed(run, text);
    double sign = take_minus(&rest) ? -1 : 1;
    if (is_word(rest, "inf") || is_word(rest, "infinity") || is_word(rest, "nan")) {
        *number = is_word(rest, "nan") ? NAN : sign * INFINITY;
        return true;
    }
    char *digits = sk_run_alloc(run, text->size + EXPONENT_ROOM, 1);
    size_t whole = copy_digits(&rest, digits);
    size_t fraction = take(&rest, ".") ? copy_digits(&rest, digits + whole) : 0;
    long exponent = 0;
    if (take(&rest, "eE")) {
        bool negative = take_minus(&rest), first = true;
        for (int digit; (digit = take_digit(&rest, 10, first)) >= 0; first = false)
            exponent = SK_MIN(exponent * 10 + digit, MAX_EXPONENT);
        if (first)
            return false;
        exponent = negative ? -exponent : exponent;
    }
    snprintf(digits + whole + fraction, EXPONENT_ROOM, "e%ld", exponent - (long)fraction);
    *number = sign * strtod(digits, NULL);
    return whole + fraction > 0 && rest.next == rest.end;
}

int64_t sk_truncate(sk_run *run, double number) {
    if (!(fabs(number) < 0x1p63))
        sk_run_stop(run, SAKER_ERROR_LIMIT, "integers are limited to 64 bits");
    return (int64_t)number;
}
