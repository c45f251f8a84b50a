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

/* For large data: four chains run side by side. Its values are not those of sk_hash. */
static inline uint64_t sk_checksum(uint64_t seed, const void *data, size_t size) {
    uint64_t chains[4] = {seed, seed + 1, seed + 2, seed + 3}, words[4];
    const char *next = data;
    for (size_t rounds = size / sizeof words; rounds; rounds--, next += sizeof words) {
        memcpy(words, next, sizeof words);
        chains[0] = sk_mix(chains[0] ^ words[0]);
        chains[1] = sk_mix(chains[1] ^ words[1]);
        chains[2] = sk_mix(chains[2] ^ words[2]);
        chains[3] = sk_mix(chains[3] ^ words[3]);
    }
    return sk_hash(sk_hash(size, chains, sizeof chains), next, size % sizeof words);
}

#endif
