/* Makes calls that read files fail with EIO: opening, examining, listing, mapping and reading.
 * SAKER_FAILING_READ=N fails a program's Nth, and says so on standard error. */
#ifndef TESTS_FAILING_READS_H
#define TESTS_FAILING_READS_H

#include <stddef.h>

/* Counts from 1 again. With a `last` of 0, none fails. Returns how many calls there had been. */
size_t fail_reads(size_t first, size_t last);

#endif
