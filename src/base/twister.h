/* The 32-bit Mersenne Twister, MT19937, for numbers that must be the ones that PyTorch drew. */
#ifndef SK_BASE_TWISTER_H
#define SK_BASE_TWISTER_H

#include <stddef.h>
#include <stdint.h>

enum { SK_TWISTER_WORDS = 624, SK_TWISTER_MIDDLE = 397 };

typedef struct sk_twister {
    uint32_t words[SK_TWISTER_WORDS]; /* a ring */
    size_t oldest;
} sk_twister;

static inline void sk_twister_seed(sk_twister *twister, uint32_t seed) {
    twister->oldest = 0;
    for (uint32_t i = 0; i < SK_TWISTER_WORDS; i++) {
        twister->words[i] = seed;
        seed = 1812433253u * (seed ^ seed >> 30) + i + 1;
    }
}

static inline uint32_t sk_twister_next(sk_twister *twister) {
    uint32_t *words = twister->words;
    size_t at = twister->oldest;
    twister->oldest = (at + 1) % SK_TWISTER_WORDS;
    uint32_t joined = (words[at] & 0x80000000u) | (words[twister->oldest] & 0x7fffffffu);
    uint32_t word = words[(at + SK_TWISTER_MIDDLE) % SK_TWISTER_WORDS] ^ joined >> 1 ^
                    (joined & 1 ? 0x9908b0dfu : 0);
    words[at] = word;
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680u;
    word ^= word << 15 & 0xefc60000u;
    return word ^ word >> 18;
}

#endif
