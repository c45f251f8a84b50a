#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

enum { MAX_OPTIONS_SIZE = 4096 };

const char *saker_version(void) {
    return SAKER_VERSION_TEXT;
}

void saker_free(void *memory) {
    free(memory);
}

bool saker_flag_is_set(void *flag) {
    return __atomic_load_n((bool *)flag, __ATOMIC_RELAXED);
}

void saker_flag_set(bool *flag) {
    __atomic_store_n(flag, true, __ATOMIC_RELAXED);
}

void sk_error_set(saker_error *error, saker_status status, const char *format, ...) {
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    for (char *c = error->message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = ' ';
    error->status = status;
}

saker_status sk_error_context(saker_status status, saker_error *error, const char *format, ...) {
    if (status == SAKER_OK || !error)
        return status;
    saker_error inner = *error;
    char context[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    return sk_fail(error, status, "%s: %s", context, inner.message);
}

saker_status sk_options_read(void *ours, size_t size, const void *theirs, saker_error *error) {
    memset(ours, 0, size);
    if (!theirs)
        return SAKER_OK;
    size_t their_size = *(const size_t *)theirs;
    if (their_size < sizeof(size_t) || their_size > MAX_OPTIONS_SIZE)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "set the options' size field to their sizeof");
    for (size_t i = size; i < their_size; i++)
        if (((const char *)theirs)[i])
            return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                           "the options use a field that Saker %s lacks", saker_version());
    memcpy(ours, theirs, SK_MIN(size, their_size));
    return SAKER_OK;
}

void sk_info_write(void *theirs, const void *ours, size_t size) {
    size_t their_size = *(size_t *)theirs;
    memcpy(theirs, ours, SK_MIN(size, their_size));
    *(size_t *)theirs = their_size;
}
