/* The kernels of this folder are written once, over the compiler's vector types. An instruction
 * set's file defines VECTOR_BYTES, includes this header, supplies the operations that
 * vector/kernels.h lists, and includes that. */
#ifndef SK_KERNEL_VECTOR_TYPES_H
#define SK_KERNEL_VECTOR_TYPES_H

#include "base/number.h"
#include "kernel/scalar.h"

/* For functions whose arguments are constants at each call, so that their loops unroll and their
 * arrays become registers. */
#ifndef INLINE
#define INLINE static inline __attribute__((always_inline))
#define SK_UNROLL _Pragma("GCC unroll 32")
#endif

enum {
    LANES = VECTOR_BYTES / 4,
    LANE_VECTORS = SK_LANES / LANES, /* the vectors that make up the virtual lanes */
};

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));

typedef floats unaligned_floats __attribute__((aligned(1), may_alias));
typedef words unaligned_words __attribute__((aligned(1), may_alias));
typedef uint32_t unaligned_word __attribute__((aligned(1), may_alias));

INLINE floats load(const void *address) {
    return *(const unaligned_floats *)address;
}

INLINE void store(void *address, floats x) {
    *(unaligned_floats *)address = x;
}

INLINE words load_words(const void *address) {
    return *(const unaligned_words *)address;
}

INLINE void store_words(void *address, words x) {
    *(unaligned_words *)address = x;
}

INLINE floats splat(float x) {
    return x - (floats){0}; /* unlike an addition, this keeps -0 and so costs nothing */
}

INLINE words splat_word(const void *address) {
    return *(const unaligned_word *)address + (words){0};
}

INLINE floats to_floats(words x) {
    return __builtin_convertvector((ints)x, floats);
}

/* As sk_round_to_bf16. */
INLINE floats round_to_bf16(floats x) {
    words bits = (words)x, is_finite = (words)((bits & 0x7f800000) != 0x7f800000);
    return (floats)((bits + ((0x7fff + (bits >> 16 & 1)) & is_finite)) & 0xffff0000);
}

/* The first folds of sk_sum_lanes, until one vector is left. */
INLINE floats fold_vectors(floats lanes[LANE_VECTORS]) {
    floats x[LANE_VECTORS];
    SK_UNROLL
    for (int i = 0; i < LANE_VECTORS; i++)
        x[i] = lanes[i];
    SK_UNROLL
    for (int half = LANE_VECTORS / 2; half; half /= 2)
        for (int i = 0; i < half; i++)
            x[i] += x[i + half];
    return x[0];
}

#endif
