#include "text/tokenizer/decoder.h"

#include <utf8proc.h>

#include "base/number.h"
#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/component.h"
#include "text/tokenizer/text_span.h"

static saker_status enter(sk_decoder *decoder, sk_decoder_phase phase, saker_error *error) {
    /* Before a Fuse, Strip would apply to every token; ByteLevel has fused them already. */
    bool in_order = phase > decoder->last_phase &&
                    (phase != SK_DECODE_STRIP || decoder->last_phase == SK_DECODE_FUSE) &&
                    (phase != SK_DECODE_BYTE_FALLBACK || !decoder->byte_level);
    if (!in_order)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "not supported at this place in a Sequence");
    decoder->last_phase = phase;
    return SAKER_OK;
}

static saker_status read_replace(sk_decoder *decoder, json_object *component, saker_error *error) {
    json_object *pattern = sk_json_get(component, "pattern");
    if (sk_json_get(pattern, "Regex"))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "a Regex is not supported here");
    SK_TRY(sk_component_text(pattern, "String", &decoder->pattern, error));
    if (!decoder->pattern.size)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "an empty pattern is not supported here");
    return sk_component_text(component, "content", &decoder->replacement, error);
}

static saker_status read_strip(sk_decoder *decoder, json_object *component, saker_error *error) {
    int64_t start = 0, stop = 0;
    SK_TRY(sk_json_int(component, "start", 0, INT32_MAX, &start, error));
    SK_TRY(sk_json_int(component, "stop", 0, INT32_MAX, &stop, error));
    SK_TRY(sk_component_text(component, "content", &decoder->stripped, error));
    if (start > 1 || stop || decoder->stripped.size != 1 || decoder->drops_first_patterns)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "only one ASCII character at the start of a text can be stripped");
    decoder->stripped.size = (size_t)start;
    return SAKER_OK;
}

static saker_status read_component(void *stage, const char *type, json_object *component,
                                   saker_error *error) {
    sk_decoder *decoder = stage;
    if (strcmp(type, "ByteLevel") == 0) {
        decoder->byte_level = true;
        return enter(decoder, SK_DECODE_RESPELL, error);
    }
    if (strcmp(type, "Metaspace") == 0) {
        sk_metaspace metaspace;
        SK_TRY(sk_component_metaspace(component, &metaspace, error));
        decoder->pattern = metaspace.replacement;
        decoder->replacement = (sk_bytes){" ", 1};
        decoder->drops_first_patterns = metaspace.prepend != SK_PREPEND_NEVER;
        return enter(decoder, SK_DECODE_RESPELL, error);
    }
    if (strcmp(type, "Replace") == 0) {
        SK_TRY(enter(decoder, SK_DECODE_RESPELL, error));
        return read_replace(decoder, component, error);
    }
    if (strcmp(type, "ByteFallback") == 0) {
        decoder->byte_fallback = true;
        return enter(decoder, SK_DECODE_BYTE_FALLBACK, error);
    }
    if (strcmp(type, "Fuse") == 0)
        return enter(decoder, SK_DECODE_FUSE, error);
    if (strcmp(type, "Strip") == 0) {
        SK_TRY(enter(decoder, SK_DECODE_STRIP, error));
        return read_strip(decoder, component, error);
    }
    return sk_component_unknown(error);
}

saker_status sk_decoder_read(json_object *pipeline, sk_decoder *decoder, saker_error *error) {
    decoder->joins_with_spaces = !sk_json_get(pipeline, "decoder");
    return sk_components_read(pipeline, "decoder", "decoders", read_component, decoder, error);
}

/* A spelling with any character outside the alphabet stands for itself. */
static void append_byte_level(sk_bytes spelling, sk_buffer *bytes) {
    size_t start = bytes->size;
    for (size_t done = 0; done < spelling.size;) {
        int32_t character;
        utf8proc_ssize_t width =
            utf8proc_iterate((const uint8_t *)spelling.data + done,
                             (utf8proc_ssize_t)(spelling.size - done), &character);
        int byte = width > 0 ? sk_character_to_byte(character) : -1;
        if (byte < 0) {
            sk_buffer_truncate(bytes, start);
            sk_buffer_append(bytes, spelling.data, spelling.size);
            return;
        }
        sk_buffer_append(bytes, &(uint8_t){(uint8_t)byte}, 1);
        done += (size_t)width;
    }
}

static void append_replaced(sk_bytes spelling, sk_bytes pattern, sk_bytes replacement,
                            sk_buffer *bytes) {
    for (size_t done = 0; done < spelling.size;) {
        sk_bytes rest = {spelling.data + done, spelling.size - done};
        bool found = pattern.size && sk_has_prefix(rest, pattern);
        sk_buffer_append(bytes, found ? replacement.data : rest.data, found ? replacement.size : 1);
        done += found ? pattern.size : 1;
    }
}

/* The byte that a spelling such as <0x0A> names, or -1. */
static int fallback_byte(sk_bytes spelling) {
    if (spelling.size != 6 || memcmp(spelling.data, "<0x", 3) != 0 || spelling.data[5] != '>')
        return -1;
    int high = sk_hex_value(spelling.data[3]), low = sk_hex_value(spelling.data[4]);
    return high < 0 || low < 0 ? -1 : 16 * high + low;
}

bool sk_decode_spelling(const sk_decoder *decoder, sk_bytes spelling, bool *started,
                        sk_buffer *bytes) {
    bool is_first = !*started;
    if (decoder->joins_with_spaces && !is_first)
        sk_buffer_append_text(bytes, " ");
    size_t start = bytes->size;
    int byte = decoder->byte_fallback ? fallback_byte(spelling) : -1;
    if (byte >= 0)
        sk_buffer_append(bytes, &(uint8_t){(uint8_t)byte}, 1);
    else if (decoder->byte_level)
        append_byte_level(spelling, bytes);
    else if (is_first && decoder->drops_first_patterns)
        append_replaced(spelling, decoder->pattern, (sk_bytes){"", 0}, bytes);
    else
        append_replaced(spelling, decoder->pattern, decoder->replacement, bytes);

    bool strips = is_first && decoder->stripped.size;
    *started = !strips || bytes->size > start;
    if (strips && *started && bytes->data[start] == decoder->stripped.data[0]) {
        memmove(bytes->data + start, bytes->data + start + 1, bytes->size - start - 1);
        sk_buffer_truncate(bytes, bytes->size - 1);
    }
    return byte >= 0;
}
