/* Sets of small numbers, as arrays of 64-bit words. */
#ifndef SK_BASE_BITS_H
#define SK_BASE_BITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool sk_bit_get(const uint64_t *words, size_t bit) {
    return words[bit / 64] >> bit % 64 & 1;
}

static inline void sk_bit_set(uint64_t *words, size_t bit) {
    words[bit / 64] |= (uint64_t)1 << bit % 64;
}

static inline void sk_bit_clear(uint64_t *words, size_t bit) {
    words[bit / 64] &= ~((uint64_t)1 << bit % 64);
}

/* The word must not be zero. */
static inline size_t sk_lowest_bit(uint64_t word) {
    return (size_t)__builtin_ctzll(word);
}

#endif
