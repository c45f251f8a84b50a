/* Tests of how a string starts and ends. */
#ifndef SK_BASE_AFFIX_H
#define SK_BASE_AFFIX_H

#include <stdbool.h>
#include <string.h>

static inline bool sk_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool sk_ends_with(const char *text, const char *suffix) {
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

#endif
