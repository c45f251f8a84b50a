#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/cpu.h"
#include "base/number.h"

uint64_t sk_memory_available(const char *meminfo) {
    static const char key[] = "MemAvailable:";
    uint64_t bytes = (uint64_t)sk_memory_size();
    FILE *file = fopen(meminfo, "re");
    if (!file)
        return bytes;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (sk_starts_with(line, key)) {
            uint64_t available = strtoull(line + strlen(key), NULL, 10) * 1024;
            bytes = SK_MIN(bytes, available);
        }
    fclose(file);
    return bytes;
}
