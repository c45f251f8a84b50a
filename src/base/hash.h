/* Hashing for tables, cache keys and seeded randomness. Not cryptographic. Stored files depend
 * on these values, so they never change. */
#ifndef SK_BASE_HASH_H
#define SK_BASE_HASH_H

#include <stdint.h>
#include <string.h>

/* The SplitMix64 finalizer: a bijection in which every input bit reaches every output bit. */
static inline uint64_t sk_mix(uint64_t x) {
    x += 0x9e3779b97f4a7c15u;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

/* Chain calls through `seed` to hash several parts. */
static inline uint64_t sk_hash(uint64_t seed, const void *data, size_t size) {
    uint64_t hash = sk_mix(seed) ^ size;
    for (size_t done = 0; done < size; done += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + done, size - done < 8 ? size - done : 8);
        hash = sk_mix(hash ^ word);
    }
    return hash;
}

#endif
