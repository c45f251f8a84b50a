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

enum { LANES = VECTOR_BYTES / 4 };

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

#endif
