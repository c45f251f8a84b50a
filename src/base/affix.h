/* Tests of how a string starts and ends, and of the words in it. */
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

/* `words` has a space before and after each. */
static inline bool sk_has_word(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; length && !strchr(word, ' ') && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

#endif
