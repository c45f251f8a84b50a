/* What the targets for model files share. Inputs leave the weights out, so that they are small and
 * every mutation meets a parser. */
#ifndef TESTS_FUZZ_MODELS_H
#define TESTS_FUZZ_MODELS_H

#include "base/json.h"
#include "harness.h"

enum { FUZZ_MAX_WEIGHTS = 1 << 20 }; /* bytes */

/* The input's first byte. */
enum {
    FUZZ_VERBATIM = 1, /* the rest of the input is the file, whole */
    FUZZ_ZEROS = 2,    /* for weights */
    FUZZ_EXACT = 4,
    FUZZ_BYTE_CACHE = 8,
    FUZZ_MTP = 16,
    FUZZ_PLAIN_C = 32, /* the only kernels that the sanitizers see into */
    FUZZ_OUTLINE = 64,
    FUZZ_REBUILT_MLA = 128,
};

/* Appends up to FUZZ_MAX_WEIGHTS bytes that are small numbers in any type of float. */
void fuzz_add_weights(sk_buffer *file, size_t size, uint32_t flags);

/* An item of an entry's "shape", which may be anything, as a number up to FUZZ_MAX_WEIGHTS. */
size_t fuzz_side(const json_object *entry, size_t axis);
size_t fuzz_element_count(const json_object *entry);

/* Loads the model at `path`, and runs it if that works. */
void fuzz_use_model(const char *path, uint32_t flags);

#endif
