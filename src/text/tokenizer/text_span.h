/* Text on its way through the tokenizer: valid UTF-8, with marks of where each byte is from. */
#ifndef SK_TEXT_TOKENIZER_TEXT_SPAN_H
#define SK_TEXT_TOKENIZER_TEXT_SPAN_H

#include <string.h>

#include "base/buffer.h"

/* The arguments for "%.*s" that show some sk_bytes in a message. */
#define SK_QUOTED(bytes) (int)((bytes).size < 60 ? (bytes).size : 60), (bytes).data

enum {
    SK_MARK_LITERAL = 1, /* may not be part of a control token */
    SK_MARK_FIRST = 2,   /* stems from the first character of the input */
};

typedef struct sk_span {
    const char *data;     /* [size] */
    const uint8_t *marks; /* [size] */
    size_t size;
} sk_span;

/* Owns the bytes of a span. Starts as {0}, and fails as an sk_buffer does. */
typedef struct sk_span_buffer {
    sk_buffer text, marks;
} sk_span_buffer;

static inline bool sk_same_text(sk_bytes a, sk_bytes b) {
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool sk_has_prefix(sk_bytes text, sk_bytes prefix) {
    return text.size >= prefix.size && sk_same_text((sk_bytes){text.data, prefix.size}, prefix);
}

static inline sk_bytes sk_span_text(sk_span span) {
    return (sk_bytes){span.data, span.size};
}

static inline sk_span sk_span_slice(sk_span span, size_t start, size_t end) {
    return (sk_span){span.data + start, span.marks + start, end - start};
}

bool sk_span_has_literal(sk_span span);

/* Returns the character at `*offset`, and moves past it. */
int32_t sk_span_next(sk_span span, size_t *offset);

/* The offset of the character that ends at `offset`, which is above 0. */
size_t sk_span_previous(sk_span span, size_t offset);

/* The end of the white space that starts at `offset`, and the start of that which ends there. */
size_t sk_span_skip_space(sk_span span, size_t offset);
size_t sk_span_skip_space_back(sk_span span, size_t offset);

void sk_span_append(sk_span_buffer *buffer, sk_span span);
void sk_span_append_text(sk_span_buffer *buffer, sk_bytes text, uint8_t marks);
void sk_span_append_character(sk_span_buffer *buffer, int32_t character, uint8_t marks);

/* Views the contents, which last until the next append, and leaves the buffer empty. */
saker_status sk_span_take(sk_span_buffer *buffer, sk_span *span, saker_error *error);
void sk_span_buffer_free(sk_span_buffer *buffer);

#endif
