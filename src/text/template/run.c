#include "text/template/run.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "base/utf8.h"

saker_status sk_run_protected(sk_run *run, sk_run_fn *work, void *context, saker_error *error) {
    if (setjmp(run->way_out)) {
        if (error)
            *error = run->error;
        return run->error.status;
    }
    work(run, context);
    return SAKER_OK;
}

void sk_run_stop(sk_run *run, saker_status status, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    /* Text that was cut to length may end inside a character. */
    size_t size = strlen(message), valid;
    while ((valid = sk_utf8_valid_prefix(message, size)) < size)
        message[valid] = '?';
    sk_error_set(&run->error, status, "%s", message);
    if (run->line)
        sk_error_context(status, &run->error, "line %d", run->line);
    longjmp(run->way_out, 1);
}

void *sk_run_alloc(sk_run *run, size_t count, size_t element_size) {
    const size_t limit = (size_t)SK_TEMPLATE_MAX_MEMORY_MIB << 20;
    if (count > limit / element_size || run->arena.total + count * element_size > limit)
        sk_run_stop(run, SAKER_ERROR_LIMIT, "a template is limited to %d MiB of memory",
                    SK_TEMPLATE_MAX_MEMORY_MIB);
    sk_run_spend_bytes(run, count * element_size);
    void *memory = sk_arena_alloc(&run->arena, count, element_size);
    if (!memory)
        sk_run_stop(run, SAKER_ERROR_MEMORY, "out of memory");
    return memory;
}

void *sk_run_grow(sk_run *run, void *items, size_t count, size_t *capacity, size_t element_size) {
    if (count < *capacity)
        return items;
    *capacity = SK_MAX(2 * count, (size_t)4);
    void *larger = sk_run_alloc(run, *capacity, element_size);
    if (count)
        memcpy(larger, items, count * element_size);
    return larger;
}
