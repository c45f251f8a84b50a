/* Small arithmetic helpers. The macros evaluate their arguments more than once. */
#ifndef SK_BASE_NUMBER_H
#define SK_BASE_NUMBER_H

#define SK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SK_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SK_CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define SK_ROUND_UP(a, b) (SK_CEIL_DIV(a, b) * (b))
#define SK_COUNT(array) (sizeof(array) / sizeof *(array))

/* The value of a hexadecimal digit, or -1. */
static inline int sk_hex_value(int digit) {
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int letter = (digit | 0x20) - 'a';
    return letter >= 0 && letter < 6 ? 10 + letter : -1;
}

#endif
