/* Measures what no engine can exceed on this machine, and prints it as JSON: the rate of reading
 * memory, and the rates of multiply-accumulates in registers. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/cpu.h"
#include "base/pages.h"
#include "base/pool.h"

enum { LINE = 64, PAGE = 4096, MEBIBYTE = 1 << 20, MAX_MEBIBYTES = 1 << 16 };
enum { READ_TASK_BYTES = 4 * MEBIBYTE, MAX_STREAMS = 8, MAX_AHEAD = 2048 };
enum { ACCUMULATORS = 12, TURNS = 1 << 17, TASKS_A_THREAD = 32, REPEATS = 5 };

static double seconds_of(sk_pool *pool, size_t count, sk_task_fn *task, void *context) {
    double start = sk_seconds();
    sk_pool_run(pool, count, task, context);
    return sk_seconds() - start;
}

static double least_seconds(sk_pool *pool, size_t count, sk_task_fn *task, void *context) {
    double least = seconds_of(pool, count, task, context);
    for (int i = 1; i < REPEATS; i++) {
        double seconds = seconds_of(pool, count, task, context);
        least = seconds < least ? seconds : least;
    }
    return least;
}

typedef struct reading {
    const char *data;
    size_t streams; /* places that a thread reads in turn */
    size_t ahead;   /* bytes by which a prefetch leads; 0 leaves it to the hardware */
} reading;

/* One load brings in a whole line, and leaves the most room for misses in flight. The streams are
 * a little closer than a power of two, so that they do not compete for the same cache sets. */
static void read_part(void *context, size_t task, int thread) {
    (void)thread;
    const reading r = *(const reading *)context;
    const char *part = r.data + task * READ_TASK_BYTES;
    size_t length = READ_TASK_BYTES / r.streams - (size_t)5 * LINE;
    for (size_t offset = 0; offset < length; offset += LINE)
        for (size_t stream = 0; stream < r.streams; stream++) {
            const char *line = part + stream * length + offset;
            if (r.ahead)
                __builtin_prefetch(line + r.ahead);
            (void)*(const volatile char *)line;
        }
    for (size_t offset = r.streams * length; offset < READ_TASK_BYTES; offset += LINE)
        (void)*(const volatile char *)(part + offset);
}

/* Gives bytes a second by the best way of reading, or 0 if there is not that much memory. */
static double read_rate(sk_pool *pool, size_t bytes, bool huge) {
    sk_pages pages = {0};
    if (!sk_pages_reserve(&pages, bytes + MAX_AHEAD))
        return 0;
    if (!huge) {
#ifdef MADV_NOHUGEPAGE
        madvise(pages.data, pages.size, MADV_NOHUGEPAGE);
#endif
    }
    /* Pages that are untouched or alike may all be one page of real memory. */
    for (size_t offset = 0; offset < bytes; offset += PAGE)
        memcpy((char *)pages.data + offset, &offset, sizeof offset);
    size_t tasks = bytes / READ_TASK_BYTES;
    reading best = {pages.data, 1, 0};
    double least = seconds_of(pool, tasks, read_part, &best);
    for (size_t streams = 1; streams <= MAX_STREAMS; streams *= 2)
        for (size_t ahead = 0; ahead <= MAX_AHEAD; ahead = ahead ? 4 * ahead : MAX_AHEAD / 4) {
            reading trial = {pages.data, streams, ahead};
            double seconds = seconds_of(pool, tasks, read_part, &trial);
            if (seconds < least) {
                least = seconds;
                best = trial;
            }
        }
    double again = least_seconds(pool, tasks, read_part, &best);
    sk_pages_free(&pages);
    return (double)bytes / (again < least ? again : least);
}

typedef struct multiplier {
    const char *instruction;
    int products; /* in one instruction */
    bool available;
    sk_task_fn *task;
} multiplier;

#ifdef __x86_64__
/* A task that runs `step` TURNS times on each accumulator, whose number it writes as \n. It is
 * assembly, so that no compiler hoists, drops or spills any of it. */
#define MULTIPLY_TASK(name, step)                                                                  \
    static void name(void *context, size_t task, int thread) {                                     \
        (void)context, (void)task, (void)thread;                                                   \
        size_t turns = TURNS;                                                                      \
        __asm__ volatile("vzeroall\n.p2align 6\n1:\n.irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" step       \
                         "\n.endr\ndec %0\njnz 1b\nvzeroupper"                                     \
                         : "+r"(turns)                                                             \
                         :                                                                         \
                         : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",   \
                           "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");  \
    }

/* Sums of 4-bit products need widening so seldom that it is left out. */
MULTIPLY_TASK(int8_avx2, "vpmaddubsw %%ymm14, %%ymm15, %%ymm13\nvpaddw %%ymm13, %%ymm\\n, %%ymm\\n")
MULTIPLY_TASK(int8_avx512bw,
              "vpmaddubsw %%zmm14, %%zmm15, %%zmm13\nvpaddw %%zmm13, %%zmm\\n, %%zmm\\n")
MULTIPLY_TASK(int8_avx_vnni, "%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\n")
MULTIPLY_TASK(int8_avx512, "vpdpbusd %%zmm14, %%zmm15, %%zmm\\n")
MULTIPLY_TASK(f32_avx2, "vfmadd231ps %%ymm14, %%ymm15, %%ymm\\n")
MULTIPLY_TASK(f32_avx512, "vfmadd231ps %%zmm14, %%zmm15, %%zmm\\n")
#endif

/* Prints the fastest that this CPU has of a list which ends in {0}, or null. */
static void print_best(sk_pool *pool, const char *name, const multiplier *list) {
    size_t tasks = (size_t)sk_pool_size(pool) * TASKS_A_THREAD;
    const char *instruction = NULL;
    double best = 0;
    for (; list->task; list++) {
        if (!list->available)
            continue;
        double products = (double)tasks * TURNS * ACCUMULATORS * list->products;
        double rate = products / least_seconds(pool, tasks, list->task, NULL);
        if (rate > best) {
            best = rate;
            instruction = list->instruction;
        }
    }
    if (instruction)
        printf(", \"%s\": %.0f, \"%s_instruction\": \"%s\"", name, best, name, instruction);
    else
        printf(", \"%s\": null", name);
}

static void print_multiply_rates(sk_pool *pool) {
#ifdef __x86_64__
    unsigned features = sk_cpu_features();
    bool avx2 = features & SK_CPU_AVX2, avx512 = features & SK_CPU_AVX512_BW;
    const multiplier int8[] = {{"AVX2", 32, avx2, int8_avx2},
                               {"AVX-512", 64, avx512, int8_avx512bw},
                               {"AVX-VNNI", 32, avx2 && features & SK_CPU_AVX_VNNI, int8_avx_vnni},
                               {"AVX-512 VNNI", 64, features & SK_CPU_AVX512, int8_avx512},
                               {0}};
    const multiplier f32[] = {
        {"AVX2", 8, avx2, f32_avx2}, {"AVX-512", 16, avx512, f32_avx512}, {0}};
#else
    const multiplier int8[] = {{0}}, f32[] = {{0}};
#endif
    print_best(pool, "int8", int8);
    print_best(pool, "f32", f32);
}

static long parse_count(const char *text, long least, long most) {
    char *end;
    long count = strtol(text, &end, 10);
    return *end || count < least || count > most ? 0 : count;
}

int main(int argc, char **argv) {
    long least = READ_TASK_BYTES / MEBIBYTE;
    long threads = argc == 3 ? parse_count(argv[1], 1, SK_MAX_THREADS) : 0;
    long mebibytes = argc == 3 ? parse_count(argv[2], least, MAX_MEBIBYTES) : 0;
    if (!threads || !mebibytes) {
        fprintf(stderr, "usage: limits THREADS MEBIBYTES (1 to %d, and %ld to %d)\n",
                SK_MAX_THREADS, least, MAX_MEBIBYTES);
        return 2;
    }
    sk_pool *pool;
    saker_error error;
    if (sk_pool_create((int)threads, &pool, &error) != SAKER_OK) {
        fprintf(stderr, "limits: %s\n", error.message);
        return 1;
    }
    size_t bytes = (size_t)(mebibytes / least) * READ_TASK_BYTES;
    double small = read_rate(pool, bytes, false), huge = read_rate(pool, bytes, true);
    bool measured = small > 0 && huge > 0;
    if (measured) {
        printf("{\"read_small_pages\": %.0f, \"read_huge_pages\": %.0f", small, huge);
        print_multiply_rates(pool);
        printf("}\n");
    } else {
        fprintf(stderr, "limits: cannot allocate %ld MiB\n", mebibytes);
    }
    sk_pool_free(pool);
    return measured ? 0 : 1;
}
