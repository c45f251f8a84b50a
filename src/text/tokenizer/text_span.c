#include "text/tokenizer/text_span.h"

#include <utf8proc.h>

#include "base/utf8.h"

bool sk_span_has_literal(sk_span span) {
    for (size_t i = 0; i < span.size; i++)
        if (span.marks[i] & SK_MARK_LITERAL)
            return true;
    return false;
}

int32_t sk_span_next(sk_span span, size_t *offset) {
    const uint8_t *bytes = (const uint8_t *)span.data + *offset;
    size_t width = sk_utf8_width(span.data[*offset]);
    int32_t character = width == 1 ? bytes[0] : bytes[0] & (0x7f >> width);
    for (size_t i = 1; i < width; i++)
        character = character << 6 | (bytes[i] & 0x3f);
    *offset += width;
    return character;
}

size_t sk_span_previous(sk_span span, size_t offset) {
    do
        offset--;
    while ((span.data[offset] & 0xc0) == 0x80);
    return offset;
}

/* Unicode's White_Space property. */
static bool is_space_at(sk_span span, size_t offset) {
    int32_t character = sk_span_next(span, &offset);
    utf8proc_category_t category = utf8proc_category(character);
    return (character >= '\t' && character <= '\r') || character == 0x85 ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

size_t sk_span_skip_space(sk_span span, size_t offset) {
    while (offset < span.size && is_space_at(span, offset))
        offset += sk_utf8_width(span.data[offset]);
    return offset;
}

size_t sk_span_skip_space_back(sk_span span, size_t offset) {
    while (offset && is_space_at(span, sk_span_previous(span, offset)))
        offset = sk_span_previous(span, offset);
    return offset;
}

void sk_span_append(sk_span_buffer *buffer, sk_span span) {
    sk_buffer_append(&buffer->text, span.data, span.size);
    sk_buffer_append(&buffer->marks, span.marks, span.size);
}

void sk_span_append_text(sk_span_buffer *buffer, sk_bytes text, uint8_t marks) {
    sk_buffer_append(&buffer->text, text.data, text.size);
    void *added = sk_buffer_extend(&buffer->marks, text.size);
    if (added)
        memset(added, marks, text.size);
}

void sk_span_append_character(sk_span_buffer *buffer, int32_t character, uint8_t marks) {
    uint8_t bytes[4];
    size_t size = (size_t)utf8proc_encode_char(character, bytes);
    sk_span_append_text(buffer, (sk_bytes){(const char *)bytes, size}, marks);
}

saker_status sk_span_take(sk_span_buffer *buffer, sk_span *span, saker_error *error) {
    if (!buffer->text.data)
        sk_span_append_text(buffer, (sk_bytes){"", 0}, 0);
    if (buffer->text.failed || buffer->marks.failed)
        return sk_fail_memory(error);
    *span = (sk_span){buffer->text.data, (const uint8_t *)buffer->marks.data, buffer->text.size};
    buffer->text.size = buffer->marks.size = 0;
    return SAKER_OK;
}

void sk_span_buffer_free(sk_span_buffer *buffer) {
    sk_buffer_free(&buffer->text);
    sk_buffer_free(&buffer->marks);
}
