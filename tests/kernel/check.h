/* The kernel checker: runs every variant of every kernel against the reference, bit for bit, and
 * can time them. It needs no library, so that it builds for any target. */
#ifndef TESTS_KERNEL_CHECK_H
#define TESTS_KERNEL_CHECK_H

#include "kernel/compare.h"

/* Random bytes that end at an inaccessible page. All are freed by `free_guarded`. */
void *guarded(sk_trial *trial, size_t size);
void free_guarded(void);

/* Ends a case and frees its memory. A difference is reported under the case's name. */
void report(bool same, const char *format, ...) __attribute__((format(printf, 2, 3)));

void check_kernels(sk_trial *trial);
void time_kernels(sk_trial *trial);

#endif
