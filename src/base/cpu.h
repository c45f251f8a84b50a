/* What this machine's processors and memory offer. */
#ifndef SK_BASE_CPU_H
#define SK_BASE_CPU_H

enum {
    SK_CPU_AVX2 = 1,   /* with FMA and F16C */
    SK_CPU_AVX512 = 2, /* all of SK_CPU_AVX512_BW, and VNNI */
    SK_CPU_AVX_VNNI = 4,
    SK_CPU_AVX512_BF16 = 8,
    SK_CPU_DOTPROD = 16,
    SK_CPU_I8MM = 32,
    SK_CPU_AVX512_BW = 64, /* F, BW, DQ and VL */
};

unsigned sk_cpu_features(void);

/* The smaller of the affinity mask and the cgroup quota. */
int sk_cpu_count(void);

/* The processors that the cgroups in `membership` (as /proc/self/cgroup) under the mount `root`
 * allow, rounded up; 0 for no limit. */
int sk_cpu_quota(const char *membership, const char *root);

/* In bytes: the smaller of the machine's memory and the cgroups' limit, and that limit alone. */
long sk_memory_size(void);
long sk_memory_quota(const char *membership, const char *root);

#endif
