/* A folder that lasts for one test, and short ways to fill and inspect it. */
#ifndef TESTS_SCRATCH_FOLDER_H
#define TESTS_SCRATCH_FOLDER_H

#include "support.h"

#include "base/buffer.h"

/* Runs the test with a new, empty working directory. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)
int enter_scratch(void **state);
int leave_scratch(void **state);

void write_bytes(const char *path, const void *data, size_t size);
void write_text(const char *path, const char *text);
sk_buffer read_bytes(const char *path);
int count_files(const char *folder); /* hidden ones too */

/* Makes writes past `bytes` fail, as on a full disk. 0 lifts the limit. */
void limit_file_size(size_t bytes);

#endif
