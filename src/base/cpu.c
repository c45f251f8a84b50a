#include "base/cpu.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/number.h"

#if defined(__x86_64__)
#include <cpuid.h>

unsigned sk_cpu_features(void) {
    unsigned features = 0, leaf[4];
    /* Every processor with AVX2 and FMA has F16C, which older compilers cannot ask about. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        features |= SK_CPU_AVX2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        features |= SK_CPU_AVX512_BW | (__builtin_cpu_supports("avx512vnni") ? SK_CPU_AVX512 : 0);
    /* Nor can they ask about these two, which need no more of the system than the sets above. */
    if (__get_cpuid_count(7, 1, &leaf[0], &leaf[1], &leaf[2], &leaf[3]))
        features |=
            (leaf[0] >> 4 & 1 ? SK_CPU_AVX_VNNI : 0) | (leaf[0] >> 5 & 1 ? SK_CPU_AVX512_BF16 : 0);
    return features;
}
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

unsigned sk_cpu_features(void) {
    enum { ASIMDDP = 1 << 20, I8MM = 1 << 13 }; /* older C libraries do not name these */
    return (getauxval(AT_HWCAP) & ASIMDDP ? SK_CPU_DOTPROD : 0) |
           (getauxval(AT_HWCAP2) & I8MM ? SK_CPU_I8MM : 0);
}
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>

/* Every Apple processor that runs macOS has the dot product. */
unsigned sk_cpu_features(void) {
    int present = 0;
    size_t size = sizeof present;
    int failed = sysctlbyname("hw.optional.arm.FEAT_I8MM", &present, &size, NULL, 0);
    return SK_CPU_DOTPROD | (!failed && present ? SK_CPU_I8MM : 0);
}
#else
unsigned sk_cpu_features(void) {
    return 0;
}
#endif

/* Reads up to two numbers. What is absent, or the word "max", gives 0. */
static void read_numbers(const char *folder, const char *name, long numbers[2]) {
    char path[PATH_MAX + 32], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file))
        line[0] = '\0';
    if (file)
        fclose(file);
    numbers[0] = strtol(line, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
}

static long folder_quota(const char *folder) {
    long limit[2], period[2];
    read_numbers(folder, "cpu.max", limit);
    period[0] = limit[1];
    if (limit[0] <= 0) { /* cgroup version 1 */
        read_numbers(folder, "cpu.cfs_quota_us", limit);
        read_numbers(folder, "cpu.cfs_period_us", period);
    }
    return limit[0] > 0 && period[0] > 0 ? SK_CEIL_DIV(limit[0], period[0]) : 0;
}

static long folder_memory(const char *folder) {
    long limit[2];
    read_numbers(folder, "memory.max", limit);
    if (limit[0] <= 0) /* cgroup version 1 */
        read_numbers(folder, "memory.limit_in_bytes", limit);
    return SK_MAX(limit[0], 0);
}

static long tighter(long a, long b) {
    return a && b ? SK_MIN(a, b) : a + b;
}

static long tightest(const char *membership, const char *root, long (*limit_of)(const char *)) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return 0;
    long limit = 0;
    char line[PATH_MAX / 2], folder[PATH_MAX];
    while (fgets(line, sizeof line, file)) { /* "id:controllers:/path" */
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':'), *path = strstr(line, ":/");
        if (!path || path == controllers)
            continue;
        *path++ = '\0';
        snprintf(folder, sizeof folder, "%s/%s%s", root, controllers + 1, path);
        /* Every ancestor's limit holds too, and a container may see only the top of its path. */
        for (char *slash; (slash = strrchr(folder + strlen(root), '/')); *slash = '\0')
            limit = tighter(limit, limit_of(folder));
    }
    fclose(file);
    return limit;
}

int sk_cpu_quota(const char *membership, const char *root) {
    return (int)tightest(membership, root, folder_quota);
}

long sk_memory_quota(const char *membership, const char *root) {
    return tightest(membership, root, folder_memory);
}

long sk_memory_size(void) {
    return tighter(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                   sk_memory_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
}

int sk_cpu_count(void) {
    int count = (int)sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        count = CPU_COUNT(&allowed);
    count = (int)tighter(count, sk_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
#endif
    return SK_MAX(count, 1);
}
