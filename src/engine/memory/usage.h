/* How often a model's experts are chosen, kept in the cache folder from one run to the next. It
 * only makes a run faster, so a file that cannot be read or written is passed over. */
#ifndef SK_ENGINE_MEMORY_USAGE_H
#define SK_ENGINE_MEMORY_USAGE_H

#include "base/buffer.h"
#include "engine/model.h"

/* Starts as {0}. */
typedef struct sk_usage_file {
    sk_buffer path;
    uint64_t key;
    sk_bytes usage; /* empty if it is not to be written */
} sk_usage_file;

/* Fills `usage`, [count], which is lent until the file is closed, and so written. */
void sk_usage_open(sk_usage_file *file, const saker_model *model, float *usage, size_t count);
void sk_usage_close(sk_usage_file *file);

#endif
