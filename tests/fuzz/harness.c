#include "harness.h"

#include <ftw.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/folder.h"
#include "base/number.h"
#include "base/utf8.h"

enum { PART_END = 0x1E, MAX_PARTS = 16, SECONDS_FOR_ONE_INPUT = 30 };

static const struct {
    const char *name;
    fuzz_target *run;
} targets[] = {
    {"safetensors", fuzz_safetensors},
    {"gguf", fuzz_gguf},
    {"packed", fuzz_packed},
    {"state", fuzz_state},
    {"tokenizer", fuzz_tokenizer},
    {"jinja", fuzz_jinja},
    {"schema", fuzz_schema},
    {"calls", fuzz_calls},
    {"csv", fuzz_csv},
};

saker_error fuzz_error;

static fuzz_target *chosen;
static const char *assets, *scratch;
static char *parts[MAX_PARTS];
static size_t part_count;

void fuzz_fail(const char *what, const char *file, int line) {
    fprintf(stdout, "%s:%d: not true: %s\nThe last error: %s\n", file, line, what,
            fuzz_error.message);
    fflush(stdout);
    abort();
}

bool fuzz_ok(saker_status status) {
    if (status == SAKER_OK)
        return true;
    REQUIRE(fuzz_error.message[0] && !strchr(fuzz_error.message, '\n'));
    fuzz_error.message[0] = 0;
    return false;
}

bool fuzz_is_utf8(const char *text, size_t size) {
    return sk_utf8_valid_prefix(text, size) == size;
}

static void skip(sk_bytes *input, size_t size) {
    size = SK_MIN(size, input->size);
    *input = (sk_bytes){input->data + size, input->size - size};
}

sk_bytes fuzz_take_part(sk_bytes *input) {
    const char *end = memchr(input->data, PART_END, input->size);
    size_t size = end ? (size_t)(end - input->data) : input->size;
    REQUIRE(part_count < MAX_PARTS);
    char *copy = parts[part_count++] = malloc(SK_MAX(size, 1));
    REQUIRE(copy);
    memcpy(copy, input->data, size);
    skip(input, size + 1);
    return (sk_bytes){copy, size};
}

uint32_t fuzz_take_number(sk_bytes *input, size_t size) {
    uint32_t number = 0;
    memcpy(&number, input->data, SK_MIN(size, input->size));
    skip(input, size);
    return number;
}

static fuzz_path join(const char *folder, const char *name) {
    fuzz_path path;
    REQUIRE(snprintf(path.text, sizeof path.text, "%s/%s", folder, name) < (int)sizeof path.text);
    return path;
}

fuzz_path fuzz_asset(const char *name) {
    return join(assets, name);
}

fuzz_path fuzz_scratch(const char *name) {
    return join(scratch, name);
}

fuzz_path fuzz_write(const char *name, sk_bytes bytes) {
    fuzz_path path = fuzz_scratch(name), folder = path;
    *strrchr(folder.text, '/') = 0;
    MUST(sk_file_make_folders(folder.text, &fuzz_error));
    unlink(path.text); /* an open mapping of the old file stays whole */
    FILE *file = fopen(path.text, "wb");
    REQUIRE(file && (!bytes.size || fwrite(bytes.data, bytes.size, 1, file)) && !fclose(file));
    return path;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

void fuzz_remove(const char *name) {
    nftw(fuzz_scratch(name).text, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* The linker sends the library's calls here, so that reading past the end of a mapped file is seen
 * also within its last page. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(sk_file_map) __real_sk_file_map, __wrap_sk_file_map;
__typeof__(sk_file_unmap) __real_sk_file_unmap, __wrap_sk_file_unmap;

#define PAGE_REST(mapping) (-(mapping)->size % (size_t)getpagesize())

saker_status __wrap_sk_file_map(const char *path, sk_mapping *mapping, saker_error *error) {
    SK_TRY(__real_sk_file_map(path, mapping, error));
    ASAN_POISON_MEMORY_REGION(mapping->data + mapping->size, PAGE_REST(mapping));
    return SAKER_OK;
}

void __wrap_sk_file_unmap(sk_mapping *mapping) {
    if (mapping->size)
        ASAN_UNPOISON_MEMORY_REGION(mapping->data + mapping->size, PAGE_REST(mapping));
    __real_sk_file_unmap(mapping);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* Both limits count processor time, so a busy or suspended machine changes neither. */
static void on_slow_input(int signal_number) {
    (void)signal_number;
    static const char message[] = "One input took too long.\n";
    (void)!write(STDOUT_FILENO, message, sizeof message - 1);
    abort();
}

static void on_time_up(int signal_number) {
    (void)signal_number;
    raise(SIGUSR1); /* libFuzzer prints its figures, and exits with 0 */
}

static const char *flag(char **arguments, const char *start) {
    while (*arguments && !sk_starts_with(*arguments, start))
        arguments++;
    if (!*arguments) {
        fprintf(stderr, "%s is needed: see tests/fuzz/run.py\n", start);
        exit(2);
    }
    return *arguments + strlen(start);
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count;
    for (size_t i = 0; i < SK_COUNT(targets); i++)
        if (strcmp(targets[i].name, flag(*arguments, "--target=")) == 0)
            chosen = targets[i].run;
    REQUIRE(chosen);
    assets = flag(*arguments, "--assets=");
    scratch = flag(*arguments, "--scratch=");
    setenv("SAKER_CACHE", fuzz_scratch("cache").text, 1);
    signal(SIGPROF, on_slow_input);
    signal(SIGXCPU, on_time_up);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = SECONDS_FOR_ONE_INPUT}, NULL);
    fuzz_error.message[0] = 0;
    chosen((sk_bytes){size ? (const char *)data : "", size});
    while (part_count)
        free(parts[--part_count]);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    return 0;
}
