/* How much memory this process may count on. */
#ifndef SK_BASE_MEMORY_H
#define SK_BASE_MEMORY_H

#include <stdint.h>

/* Bytes: the smaller of the cgroups' limit and what `meminfo` (as /proc/meminfo) calls available.
 * Without that file, the machine's memory stands for the second. */
uint64_t sk_memory_available(const char *meminfo);

#endif
