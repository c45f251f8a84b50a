#include "text/template/string.h"

#include <string.h>
#include <utf8proc.h>

#include "base/number.h"
#include "base/utf8.h"

/* Joins of at least this size leave room at both ends. */
enum { GROWING_SIZE = 128 };

/* Bytes in use never change, so every string that points into a store stays valid. */
typedef struct sk_string_store {
    char *data;    /* [capacity] */
    bool *literal; /* [capacity] */
    size_t begin, end, capacity;
} store;

static const sk_string empty = {.data = "", .literal = (const bool[]){false}};

static size_t count_characters(sk_run *run, const char *data, size_t size) {
    sk_run_spend_bytes(run, size);
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += (data[i] & 0xc0) != 0x80;
    return count;
}

static const sk_string *keep(sk_run *run, sk_string string) {
    sk_string *kept = sk_run_alloc(run, 1, sizeof *kept);
    *kept = string;
    return kept;
}

const sk_string *sk_string_new(sk_run *run, sk_bytes bytes, bool literal) {
    sk_writer writer = {.run = run};
    sk_writer_add_bytes(&writer, bytes, literal);
    return sk_writer_finish(&writer);
}

const sk_string *sk_string_of(sk_run *run, const char *text) {
    return sk_string_new(run, (sk_bytes){text, strlen(text)}, false);
}

const sk_string *sk_string_part(sk_run *run, const sk_string *string, size_t begin, size_t end) {
    if (begin >= end)
        return &empty;
    size_t size = end - begin, length = size;
    if (size == string->size)
        return string;
    if (string->length != string->size && size < string->size / 2)
        length = count_characters(run, string->data + begin, size);
    else if (string->length != string->size)
        length = string->length - count_characters(run, string->data, begin) -
                 count_characters(run, string->data + end, string->size - end);
    return keep(run, (sk_string){string->data + begin, string->literal + begin, size, length,
                                 string->store});
}

static void put(store *target, size_t offset, const sk_string *string) {
    memcpy(target->data + offset, string->data, string->size);
    memcpy(target->literal + offset, string->literal, string->size);
}

static bool can_append(const sk_string *string, size_t size) {
    const store *room = string->store;
    return room && string->data + string->size == room->data + room->end &&
           size <= room->capacity - room->end;
}

static bool can_prepend(const sk_string *string, size_t size) {
    const store *room = string->store;
    return room && string->data == room->data + room->begin && size <= room->begin;
}

const sk_string *sk_string_join(sk_run *run, const sk_string *left, const sk_string *right) {
    if (!left->size || !right->size)
        return left->size ? left : right;
    size_t size = left->size + right->size, begin;
    store *target;
    if (can_append(left, right->size)) {
        target = left->store;
        begin = target->end - left->size;
        put(target, target->end, right);
        target->end += right->size;
    } else if (can_prepend(right, left->size)) {
        target = right->store;
        begin = target->begin -= left->size;
        put(target, begin, left);
    } else {
        begin = size < GROWING_SIZE ? 0 : size / 2;
        size_t capacity = size + 2 * begin;
        target = sk_run_alloc(run, 1, sizeof *target + 2 * capacity);
        char *data = (char *)(target + 1);
        *target = (store){data, (bool *)(data + capacity), begin, begin + size, capacity};
        put(target, begin, left);
        put(target, begin + left->size, right);
    }
    return keep(run, (sk_string){target->data + begin, target->literal + begin, size,
                                 left->length + right->length, target});
}

bool sk_string_is(const sk_string *string, const char *text) {
    if (string->size && string->data[0] != text[0])
        return false;
    return string->size == strlen(text) && memcmp(string->data, text, string->size) == 0;
}

bool sk_string_equal(sk_run *run, const sk_string *left, const sk_string *right) {
    if (left->size != right->size)
        return false;
    sk_run_spend(run, left->size / SK_TEMPLATE_BYTES_PER_STEP);
    return memcmp(left->data, right->data, left->size) == 0;
}

size_t sk_string_find(sk_run *run, const sk_string *string, const sk_string *needle, size_t begin,
                      size_t end) {
    if (begin > end || needle->size > end - begin)
        return SK_NOT_FOUND;
    if (!needle->size)
        return begin;
    const char *found = memmem(string->data + begin, end - begin, needle->data, needle->size);
    size_t offset = found ? (size_t)(found - string->data) : SK_NOT_FOUND;
    sk_run_spend_bytes(run, SK_MIN(offset, end) - begin + needle->size);
    return offset;
}

size_t sk_string_find_last(sk_run *run, const sk_string *string, const sk_string *needle,
                           size_t begin, size_t end) {
    if (begin > end || needle->size > end - begin)
        return SK_NOT_FOUND;
    for (size_t offset = end - needle->size + 1; offset-- > begin;) {
        sk_run_spend_bytes(run, needle->size);
        if (memcmp(string->data + offset, needle->data, needle->size) == 0)
            return offset;
    }
    return SK_NOT_FOUND;
}

size_t sk_string_offset(sk_run *run, const sk_string *string, size_t index) {
    if (string->length == string->size)
        return index;
    bool forward = index <= string->length / 2;
    size_t offset = forward ? 0 : string->size, count = forward ? index : string->length - index;
    sk_run_spend(run, count / 2);
    for (; count; count--) {
        if (forward)
            offset += sk_utf8_width(string->data[offset]);
        else
            sk_string_previous(string, &offset);
    }
    return offset;
}

int32_t sk_string_next(const sk_string *string, size_t *offset) {
    const utf8proc_uint8_t *start = (const utf8proc_uint8_t *)string->data + *offset;
    size_t width = sk_utf8_width((char)*start);
    utf8proc_int32_t character = *start;
    if (width > 1)
        utf8proc_iterate(start, (utf8proc_ssize_t)width, &character);
    *offset += width;
    return character;
}

int32_t sk_string_previous(const sk_string *string, size_t *offset) {
    do
        --*offset;
    while ((string->data[*offset] & 0xc0) == 0x80);
    size_t start = *offset;
    return sk_string_next(string, &start);
}

bool sk_is_space(int32_t character) {
    if (character < 0x80)
        return (character >= '\t' && character <= '\r') || (character >= 0x1c && character <= ' ');
    return character == 0x85 || character == 0x2028 || character == 0x2029 ||
           utf8proc_category(character) == UTF8PROC_CATEGORY_ZS;
}

size_t sk_string_skip_space(const sk_string *string, size_t begin, size_t end) {
    for (size_t next = begin; begin < end && sk_is_space(sk_string_next(string, &next));)
        begin = next;
    return begin;
}

size_t sk_string_skip_space_back(const sk_string *string, size_t begin, size_t end) {
    for (size_t next = end; begin < end && sk_is_space(sk_string_previous(string, &next));)
        end = next;
    return end;
}

/* Appends `bytes`, which are not empty, and returns their flags for the caller to set. */
static bool *extend(sk_writer *writer, sk_bytes bytes) {
    sk_run_spend_bytes(writer->run, bytes.size);
    size_t used = writer->size;
    if (!writer->data || bytes.size > writer->capacity - used) {
        size_t capacity = SK_MAX(used + bytes.size, 2 * writer->capacity);
        char *data = sk_run_alloc(writer->run, capacity, 2);
        if (writer->data) {
            memcpy(data, writer->data, used);
            memcpy(data + capacity, writer->literal, used);
        }
        writer->data = data;
        writer->literal = (bool *)(data + capacity);
        writer->capacity = capacity;
    }
    memcpy(writer->data + used, bytes.data, bytes.size);
    writer->size += bytes.size;
    return writer->literal + used;
}

void sk_writer_add(sk_writer *writer, const sk_string *string) {
    sk_writer_add_part(writer, string, 0, string->size);
}

void sk_writer_add_part(sk_writer *writer, const sk_string *string, size_t begin, size_t end) {
    if (begin < end)
        memcpy(extend(writer, (sk_bytes){string->data + begin, end - begin}),
               string->literal + begin, end - begin);
}

void sk_writer_add_repeated(sk_writer *writer, const sk_string *string, int64_t count) {
    for (; string->size && count > 0; count--)
        sk_writer_add(writer, string);
}

void sk_writer_add_bytes(sk_writer *writer, sk_bytes bytes, bool literal) {
    if (bytes.size)
        memset(extend(writer, bytes), literal, bytes.size);
}

void sk_writer_add_text(sk_writer *writer, const char *text) {
    sk_writer_add_bytes(writer, (sk_bytes){text, strlen(text)}, false);
}

void sk_writer_add_character(sk_writer *writer, int32_t character, bool literal) {
    utf8proc_uint8_t encoded[4];
    size_t size = (size_t)utf8proc_encode_char(character, encoded);
    sk_writer_add_bytes(writer, (sk_bytes){(const char *)encoded, size}, literal);
}

const sk_string *sk_writer_finish(const sk_writer *writer) {
    if (!writer->size)
        return &empty;
    size_t length = count_characters(writer->run, writer->data, writer->size);
    return keep(writer->run,
                (sk_string){writer->data, writer->literal, writer->size, length, NULL});
}
