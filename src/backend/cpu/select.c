/* Choosing the kernels at run time. */
#include <stdio.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "base/cpu.h"

saker_status sk_select_kernels(const char *name, const sk_kernels **kernels, saker_error *error) {
    unsigned features = sk_cpu_features();
    char usable[128] = "";
    bool known = false;
    *kernels = NULL;
    for (const sk_isa *isa = sk_isas; isa->kernels; isa++) {
        bool wanted = !name || strcmp(name, isa->kernels->name) == 0;
        known |= wanted;
        if (isa->needs & ~features)
            continue;
        size_t used = strlen(usable);
        snprintf(usable + used, sizeof usable - used, "%s%s", used ? ", " : "", isa->kernels->name);
        if (wanted)
            *kernels = isa->kernels;
    }
    if (!known)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "unknown instruction set \"%s\"; this CPU runs %s", name, usable);
    if (!*kernels)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "this CPU lacks %s; it runs %s", name,
                       usable);
    return SAKER_OK;
}
