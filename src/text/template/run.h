/* One compilation or rendering: its memory, its limits and its way out.
 *
 * Everything that a run makes lives in its arena, so a failure has nothing to undo: it jumps
 * straight back to sk_run_protected. Any function that takes a run may leave in that way. */
#ifndef SK_TEXT_TEMPLATE_RUN_H
#define SK_TEXT_TEMPLATE_RUN_H

#include <setjmp.h>

#include "base/arena.h"
#include "base/buffer.h"

enum {
    SK_TEMPLATE_MAX_SOURCE_MIB = 1,
    SK_TEMPLATE_MAX_MEMORY_MIB = 1024,
    SK_TEMPLATE_MAX_DEPTH = 600, /* of blocks, expressions, calls and values together */
    SK_TEMPLATE_MAX_RANGE = 100000,
    SK_TEMPLATE_BASE_STEPS = 20000000,
    SK_TEMPLATE_STEPS_PER_BYTE = 2000, /* of the variables: templates often scan all messages for
                                          each message */
    SK_TEMPLATE_MAX_STEPS = 2000000000,
    SK_TEMPLATE_BYTES_PER_STEP = 16,
};

/* Starts as {.step_limit = ...}. The caller frees the arena. */
typedef struct sk_run {
    sk_arena arena;
    uint64_t steps, step_limit;
    int depth;
    int line;                      /* of the source, for messages; 0 for none */
    struct sk_scope *spare_scopes; /* closed ones, to be used again */
    saker_error error;
    jmp_buf way_out;
} sk_run;

typedef void sk_run_fn(sk_run *run, void *context);
saker_status sk_run_protected(sk_run *run, sk_run_fn *work, void *context, saker_error *error);

_Noreturn void sk_run_stop(sk_run *run, saker_status status, const char *format, ...) SK_PRINTF(3);
#define sk_run_fail(run, ...) sk_run_stop(run, SAKER_ERROR_FORMAT, __VA_ARGS__)

/* The arguments of a "%.*s" for anything with `data` and `size`, cut to suit a message. */
#define SK_SHOWN(text) (int)((text).size < 80 ? (text).size : 80), (text).data

/* Returns `count` zeroed elements. */
void *sk_run_alloc(sk_run *run, size_t count, size_t element_size) __attribute__((returns_nonnull));

/* Returns `items`, or a larger copy if `count` has reached `*capacity`. */
void *sk_run_grow(sk_run *run, void *items, size_t count, size_t *capacity, size_t element_size)
    __attribute__((returns_nonnull));

static inline void sk_run_spend(sk_run *run, size_t steps) {
    run->steps += steps;
    if (run->steps > run->step_limit)
        sk_run_stop(run, SAKER_ERROR_LIMIT, "the template passed its limit of %llu steps",
                    (unsigned long long)run->step_limit);
}

static inline void sk_run_spend_bytes(sk_run *run, size_t bytes) {
    sk_run_spend(run, 1 + bytes / SK_TEMPLATE_BYTES_PER_STEP);
}

/* Every recursion passes through this pair. */
static inline void sk_run_enter(sk_run *run) {
    sk_run_spend(run, 1);
    if (++run->depth > SK_TEMPLATE_MAX_DEPTH)
        sk_run_stop(run, SAKER_ERROR_LIMIT, "a template is limited to %d levels of nesting",
                    SK_TEMPLATE_MAX_DEPTH);
}

static inline void sk_run_leave(sk_run *run) {
    run->depth--;
}

#endif
