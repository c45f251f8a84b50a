/* Choosing the kernels at run time. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "base/cpu.h"
#include "kernel/compare.h"

/* The tables that have passed in this process, by their place in the list. */
static _Atomic(const sk_kernels *) passed[SK_MAX_ISAS];

static bool runs_here(const sk_isa *isa) {
    return !(isa->needs & ~sk_cpu_features());
}

static bool is_trusted(const sk_isa *isas, size_t index) {
    return isas[index].proven || passed[index] == isas[index].kernels;
}

static const char *find_difference(const sk_isa *isas, size_t index, void *memory) {
    const char *difference =
        is_trusted(isas, index) ? NULL : sk_find_difference(isas[index].kernels, memory);
    if (!difference)
        passed[index] = isas[index].kernels;
    return difference;
}

static saker_status verify(const sk_isa *isas, size_t index, saker_error *error) {
    if (is_trusted(isas, index))
        return SAKER_OK;
    void *memory = malloc(SK_COMPARISON_BYTES);
    if (!memory)
        return sk_fail_memory(error);
    const char *difference = find_difference(isas, index, memory);
    size_t instead = index - 1; /* the first of the list always serves */
    while (difference && (!runs_here(&isas[instead]) || find_difference(isas, instead, memory)))
        instead--;
    free(memory);
    if (!difference)
        return SAKER_OK;
    return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                   "the %s kernels differ from the reference on this CPU, in %s; use --isa %s",
                   isas[index].kernels->name, difference, isas[instead].kernels->name);
}

saker_status sk_select_kernels(const sk_isa *isas, const char *name, const sk_kernels **kernels,
                               saker_error *error) {
    char usable[128] = "";
    bool known = false;
    const sk_isa *chosen = NULL;
    *kernels = NULL;
    for (const sk_isa *isa = isas; isa->kernels; isa++) {
        bool wanted = name ? strcmp(name, isa->kernels->name) == 0 : !isa->kernels->rounds_to_bf16;
        known |= wanted;
        if (!runs_here(isa))
            continue;
        size_t used = strlen(usable);
        snprintf(usable + used, sizeof usable - used, "%s%s", used ? ", " : "", isa->kernels->name);
        if (wanted)
            chosen = isa;
    }
    if (!known)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "unknown instruction set \"%s\"; this CPU runs %s", name, usable);
    if (!chosen)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "this CPU lacks %s; it runs %s", name,
                       usable);
    SK_TRY(verify(isas, (size_t)(chosen - isas), error));
    *kernels = chosen->kernels;
    return SAKER_OK;
}
