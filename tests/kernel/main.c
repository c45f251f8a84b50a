#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cpu.h"
#include "base/hash.h"
#include "base/number.h"
#include "check.h"

extern const sk_isa emulated_isas[];

static int passed, failed;
static struct {
    char *start;
    size_t size;
} blocks[16];
static size_t block_count;

void *guarded(sk_trial *trial, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = SK_ROUND_UP(size, page);
    char *start =
        mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || block_count == SK_COUNT(blocks) ||
        mprotect(start + usable, page, PROT_NONE))
        abort();
    blocks[block_count].start = start;
    blocks[block_count++].size = usable + page;
    for (size_t i = 0; i < usable; i += sizeof(uint64_t))
        memcpy(start + i, &(uint64_t){sk_mix(trial->seed++)}, sizeof(uint64_t));
    return start + usable - size;
}

void free_guarded(void) {
    while (block_count--)
        munmap(blocks[block_count].start, blocks[block_count].size);
    block_count = 0;
}

void report(bool same, const char *format, ...) {
    free_guarded();
    *(same ? &passed : &failed) += 1;
    if (same)
        return;
    va_list arguments;
    va_start(arguments, format);
    printf("  FAILED ");
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
}

static void run(const sk_isa *isas, const char *kind, bool timing) {
    for (const sk_isa *isa = isas; isa->kernels; isa++) {
        bool runs = !(isa->needs & ~sk_cpu_features());
        printf("%s, %s%s\n", isa->kernels->name, kind, runs ? "" : ": this CPU lacks it");
        sk_trial trial = {isa->kernels, .allocate = guarded};
        if (runs && timing)
            time_kernels(&trial);
        else if (runs && isa->kernels != &sk_kernels_ref)
            check_kernels(&trial);
    }
}

int main(int count, char **arguments) {
    bool timing = count == 2 && strcmp(arguments[1], "--time") == 0;
    if (count > 1 && !timing) {
        fprintf(stderr, "usage: %s [--time]\n", arguments[0]);
        return 2;
    }
    run(sk_isas, "native", timing);
    if (timing)
        return 0;
    run(emulated_isas, "emulated", false);
    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0;
}
