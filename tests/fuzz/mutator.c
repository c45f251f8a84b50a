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
#include "json_edits.h"

enum { MAX_MUTATIONS = 3, MAX_PIECE = 16 };

static size_t draw(size_t bound) {
    static uint64_t count;
    return sk_mix(count++) % bound;
}

static sk_buffer read_file(const char *path) {
    sk_mapping file;
    sk_buffer copy = {0};
    MUST(sk_file_map(path, &file, &fuzz_error));
    sk_buffer_append(&copy, file.data, file.size);
    sk_file_unmap(&file);
    return copy;
}

/* Edits JSON, changes a byte, or replaces a few bytes by a few from elsewhere. */
static void mutate(sk_buffer *input) {
    size_t at = draw(input->size), from = draw(input->size), kind = draw(4);
    if (kind == 0) {
        input->data[at] = (char)draw(256);
        return;
    }
    sk_buffer changed = {0};
    if (kind == 1 ||
        !fuzz_edit_json((sk_bytes){input->data, input->size}, draw(SIZE_MAX), &changed)) {
        size_t end = at + draw(SK_MIN(MAX_PIECE, input->size - at));
        sk_buffer_append(&changed, input->data, at);
        sk_buffer_append(&changed, input->data + from, draw(SK_MIN(MAX_PIECE, input->size - from)));
        sk_buffer_append(&changed, input->data + end, input->size - end);
    }
    sk_buffer_free(input);
    *input = changed;
}

static void run(const char *seed, size_t mutations) {
    sk_buffer input = read_file(seed);
    for (size_t i = 0; i < mutations && input.size; i++)
        mutate(&input);
    fuzz_write("input", (sk_bytes){input.data, input.size});
    LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.size);
    sk_buffer_free(&input);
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
    REQUIRE(glob(pattern.data, 0, NULL, &seeds) == 0);
    for (size_t i = 0; i < seeds.gl_pathc; i++)
        run(seeds.gl_pathv[i], 0);
    for (size_t i = 0; i < runs; i++)
        run(seeds.gl_pathv[draw(seeds.gl_pathc)], 1 + draw(MAX_MUTATIONS));
    printf("Done %zu runs\n", seeds.gl_pathc + runs);
    globfree(&seeds);
    sk_buffer_free(&pattern);
    return 0;
}
