/* What the fuzz targets share. One program holds them all, and `--target=NAME` chooses. */
#ifndef TESTS_FUZZ_HARNESS_H
#define TESTS_FUZZ_HARNESS_H

#include "saker/saker.h"

#include "base/buffer.h"

/* libFuzzer calls the first three and supplies the last, or else mutator.c does. */
int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

typedef void fuzz_target(sk_bytes input);
fuzz_target fuzz_safetensors, fuzz_gguf, fuzz_packed, fuzz_state, fuzz_tokenizer, fuzz_jinja,
    fuzz_schema, fuzz_calls, fuzz_csv;

extern saker_error fuzz_error;

/* Each ends the program with a finding. */
#define REQUIRE(holds) ((holds) ? (void)0 : fuzz_fail(#holds, __FILE__, __LINE__))
#define MUST(call) REQUIRE((call) == SAKER_OK)
_Noreturn void fuzz_fail(const char *what, const char *file, int line);

/* Whether a call that was given `fuzz_error` went well. If not, it must have said why. */
bool fuzz_ok(saker_status status);

bool fuzz_is_utf8(const char *text, size_t size);

/* Takes the bytes before the next 0x1E, or all, off the input. They are a copy with nothing after
 * it, so that reading past them is seen, and last until the target returns. */
sk_bytes fuzz_take_part(sk_bytes *input);

/* Takes a little-endian number of `size` bytes off the input. Missing bytes are 0. */
uint32_t fuzz_take_number(sk_bytes *input, size_t size);

typedef struct fuzz_path {
    char text[4096];
} fuzz_path;

/* In the folder of `--assets=FOLDER`, which run.py has filled. */
fuzz_path fuzz_asset(const char *name);

/* In a folder that goes with the program. The second makes the folders above the file. */
fuzz_path fuzz_scratch(const char *name);
fuzz_path fuzz_write(const char *name, sk_bytes bytes);
void fuzz_remove(const char *name); /* a file or a whole folder, if it is there */

#endif
