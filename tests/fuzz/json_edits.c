/* Half of all mutations leave JSON well formed. Nearly all others end in json-c, which is not ours.
 */
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/number.h"
#include "harness.h"

enum { NEAR_START = 1000 }; /* bytes, where a model's config is */

static const char *const values[] = {
    "0",      "1",     "2",           "3",          "8",          "31",
    "32",     "64",    "100",         "-1",         "0.5",        "-0.0",
    "1e-300", "1e300", "65536",       "2147483647", "4294967296", "9223372036854775807",
    "null",   "true",  "false",       "\"\"",       "[]",         "{}",
    "[0]",    "[1,2]", "\"\\u0000\"",
};

static size_t draw(uint64_t *seed, size_t bound) {
    return (*seed = sk_mix(*seed)) % bound;
}

static void add_word(uint64_t *seed, sk_buffer *out) {
    static sk_mapping words; /* each between line ends */
    if (!words.data)
        MUST(sk_file_map(fuzz_asset("words").text, &words, &fuzz_error));
    const char *start = memrchr(words.data, '\n', 1 + draw(seed, words.size - 1));
    sk_buffer_printf(out, "\"%.*s\"", (int)strcspn(start + 1, "\n"), start + 1);
}

/* The first place from `at` on that follows one of `marks`, or the end. */
static size_t after_any(sk_bytes text, size_t at, const char *marks) {
    while (at < text.size && !(text.data[at] && strchr(marks, text.data[at])))
        at++;
    return SK_MIN(at + 1, text.size);
}

static size_t value_end(sk_bytes text, size_t at) {
    bool in_string = false;
    for (int depth = 0; at < text.size; at++) {
        char next = text.data[at];
        if (in_string) {
            at += next == '\\';
            in_string = next != '"';
        } else if (depth == 0 && (next == ',' || next == ']' || next == '}')) {
            break;
        } else {
            in_string = next == '"';
            depth += (next == '[' || next == '{') - (next == ']' || next == '}');
        }
    }
    return SK_MIN(at, text.size);
}

static void add_value(sk_bytes input, uint64_t *seed, sk_buffer *out) {
    size_t kind = draw(seed, 4), other = after_any(input, draw(seed, input.size), ":");
    if (kind == 0)
        add_word(seed, out);
    else if (kind == 1)
        sk_buffer_append(out, input.data + other, value_end(input, other) - other);
    else
        sk_buffer_append_text(out, values[draw(seed, SK_COUNT(values))]);
}

/* Replaces a value, or adds a member whose name is from the target's dictionary. */
static bool edit(sk_bytes input, uint64_t seed, sk_buffer *edited) {
    if (!memmem(input.data, input.size, "\":", 2))
        return false;
    bool adds = draw(&seed, 3) == 0;
    size_t reach = draw(&seed, 2) ? input.size : SK_MIN(input.size, NEAR_START);
    size_t start = after_any(input, draw(&seed, reach), adds ? "{" : ":["), end = start;
    if (start == input.size)
        return false;
    sk_buffer_append(edited, input.data, start);
    if (adds) {
        add_word(&seed, edited);
        sk_buffer_append_text(edited, ":");
    }
    add_value(input, &seed, edited);
    if (!adds)
        end = value_end(input, start);
    else if (input.data[start] != '}')
        sk_buffer_append_text(edited, ",");
    sk_buffer_append(edited, input.data + end, input.size - end);
    return true;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    sk_buffer edited = {0};
    bool fits = seed % 2 && edit((sk_bytes){(const char *)data, size}, seed, &edited) &&
                edited.size <= room;
    if (fits)
        memcpy(data, edited.data, edited.size);
    size = fits ? edited.size : LLVMFuzzerMutate(data, size, room);
    sk_buffer_free(&edited);
    return size;
}
