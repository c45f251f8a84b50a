/* Stands in for libFuzzer in builds without it: runs every seed, then `-runs=N` blind mutations,
 * which are the same each time. The input in hand is kept as "input" in the scratch folder. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/affix.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/number.h"
#include "harness.h"

enum { MAX_MUTATIONS = 3, MAX_PIECE = 16, MAX_INPUT = 1 << 16 };

static size_t draw(size_t bound) {
    static uint64_t count;
    return sk_mix(count++) % bound;
}

/* Changes a byte, drops a few, or repeats a few. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room) {
    if (!size)
        return 0;
    size_t at = draw(size), from = draw(size), kind = draw(3);
    size_t count = draw(1 + SK_MIN(MAX_PIECE, size - SK_MAX(at, from)));
    if (kind == 0) {
        memmove(data + at, data + at + count, size - at - count);
        return size - count;
    }
    if (kind == 1 && size + count <= room) {
        memmove(data + at + count, data + at, size - at);
        memmove(data + at, data + from, count);
        return size + count;
    }
    data[at] = (uint8_t)draw(256);
    return size;
}

static void run(const char *path, size_t mutations) {
    static uint8_t input[MAX_INPUT];
    sk_mapping seed;
    MUST(sk_file_map(path, &seed, &fuzz_error));
    size_t size = seed.size;
    REQUIRE(size <= sizeof input);
    memcpy(input, seed.data, size);
    sk_file_unmap(&seed);
    for (size_t i = 0; i < mutations; i++)
        size = LLVMFuzzerCustomMutator(input, size, sizeof input, (unsigned)draw(UINT32_MAX));
    fuzz_write("input", (sk_bytes){(const char *)input, size});
    LLVMFuzzerTestOneInput(input, size);
}

int main(int count, char **arguments) {
    LLVMFuzzerInitialize(&count, &arguments);
    size_t runs = 0;
    sk_buffer pattern = {0};
    for (int i = 1; i < count; i++)
        if (sk_starts_with(arguments[i], "-runs="))
            runs = strtoul(arguments[i] + strlen("-runs="), NULL, 10);
    sk_buffer_printf(&pattern, "%s/*", arguments[count - 1]);
    glob_t seeds;
    REQUIRE(glob(pattern.data, 0, NULL, &seeds) == 0 && seeds.gl_pathc);
    for (size_t i = 0; i < seeds.gl_pathc; i++)
        run(seeds.gl_pathv[i], 0);
    for (size_t i = 0; i < runs; i++)
        run(seeds.gl_pathv[draw(seeds.gl_pathc)], 1 + draw(MAX_MUTATIONS));
    printf("Done %zu runs\n", seeds.gl_pathc + runs);
    globfree(&seeds);
    sk_buffer_free(&pattern);
    return 0;
}
