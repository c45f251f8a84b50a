#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

int sk_bytes_compare(sk_bytes left, sk_bytes right) {
    size_t shared = SK_MIN(left.size, right.size);
    int order = shared ? memcmp(left.data, right.data, shared) : 0;
    return order ? order : (left.size > right.size) - (left.size < right.size);
}

bool sk_reserve(void *items_address, size_t *capacity, size_t count, size_t element_size) {
    if (count <= *capacity)
        return true;
    if (count > SIZE_MAX / 4 / element_size)
        return false;
    size_t grown = SK_MAX(count, *capacity * 2);
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = realloc(items, grown * element_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}

void *sk_buffer_extend(sk_buffer *buffer, size_t size) {
    if (buffer->failed || size > SIZE_MAX / 4 ||
        !SK_RESERVE(buffer->data, buffer->capacity, buffer->size + size + 1)) {
        buffer->failed = true;
        return NULL;
    }
    char *added = buffer->data + buffer->size;
    buffer->size += size;
    added[size] = '\0';
    return added;
}

void sk_buffer_append(sk_buffer *buffer, const void *data, size_t size) {
    void *added = sk_buffer_extend(buffer, size);
    if (added && size)
        memcpy(added, data, size);
}

void sk_buffer_append_text(sk_buffer *buffer, const char *text) {
    sk_buffer_append(buffer, text, strlen(text));
}

void sk_buffer_printf(sk_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *added = sk_buffer_extend(buffer, size);
    if (!added)
        return;
    va_start(arguments, format);
    vsnprintf(added, size + 1, format, arguments);
    va_end(arguments);
}

void sk_buffer_truncate(sk_buffer *buffer, size_t size) {
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

void sk_buffer_free(sk_buffer *buffer) {
    free(buffer->data);
    *buffer = (sk_buffer){0};
}
