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

static uint64_t seed;
static char case_name[128];
static bool case_failed;
static int passed, failed;
static struct {
    char *start;
    size_t size;
} blocks[16];
static size_t block_count;

uint32_t random_below(uint32_t bound) {
    return (uint32_t)(sk_mix(seed++) % bound);
}

float random_float(void) {
    return (float)random_below(1 << 24) * 0x1p-23f - 1;
}

void *guarded(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = SK_ROUND_UP(size, page);
    char *start =
        mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || block_count == SK_COUNT(blocks) ||
        mprotect(start + usable, page, PROT_NONE))
        abort();
    blocks[block_count].start = start;
    blocks[block_count++].size = usable + page;
    for (size_t i = 0; i < usable; i += sizeof seed)
        memcpy(start + i, &(uint64_t){sk_mix(seed++)}, sizeof seed);
    return start + usable - size;
}

float *guarded_floats(size_t count, float magnitude) {
    float *values = guarded(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = random_float() * magnitude;
    return values;
}

void begin_case(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(case_name, sizeof case_name, format, arguments);
    va_end(arguments);
    case_failed = false;
}

void expect_same(const void *actual, const void *expected, size_t size) {
    case_failed |= memcmp(actual, expected, size) != 0;
}

void end_case(void) {
    if (case_failed)
        printf("  FAILED %s\n", case_name);
    *(case_failed ? &failed : &passed) += 1;
    while (block_count--)
        munmap(blocks[block_count].start, blocks[block_count].size);
    block_count = 0;
}

static void run(const sk_isa *isas, const char *kind, bool timing) {
    for (const sk_isa *isa = isas; isa->kernels; isa++) {
        bool runs = !(isa->needs & ~sk_cpu_features());
        printf("%s, %s%s\n", isa->kernels->name, kind, runs ? "" : ": this CPU lacks it");
        seed = 0;
        if (runs && timing) {
            time_kernels(isa->kernels);
        } else if (runs && isa->kernels != &sk_kernels_ref) {
            check_matrices(isa->kernels);
            check_floats(isa->kernels);
        }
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
