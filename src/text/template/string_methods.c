/* The methods that search, cut and join strings. In most, the mode is the side to work from. */
#include "text/template/builtin.h"

#include <string.h>

#include "base/number.h"
#include "base/utf8.h"

static sk_value part(sk_run *run, const sk_string *text, size_t begin, size_t end) {
    return sk_text(sk_string_part(run, text, begin, end));
}

/* Whether the character between two offsets is in `set`, or is white space if that is NULL. */
static bool in_set(sk_run *run, const sk_string *set, const sk_string *text, size_t begin,
                   size_t end) {
    sk_run_spend_bytes(run, set ? set->size : 0);
    if (!set)
        return sk_is_space(sk_string_next(text, &begin));
    return memmem(set->data, set->size, text->data + begin, end - begin) != NULL;
}

const sk_string *sk_strip(sk_run *run, const sk_string *text, sk_value characters, int sides) {
    const sk_string *set = sk_is_given(characters) ? sk_value_string(run, characters) : NULL;
    size_t begin = 0, end = text->size;
    for (size_t next = begin; sides & SK_SIDE_LEFT && begin < end; begin = next) {
        sk_string_next(text, &next);
        if (!in_set(run, set, text, begin, next))
            break;
    }
    for (size_t next = end; sides & SK_SIDE_RIGHT && begin < end; end = next) {
        sk_string_previous(text, &next);
        if (!in_set(run, set, text, next, end))
            break;
    }
    return sk_string_part(run, text, begin, end);
}

static sk_value strip(sk_run *run, const sk_call *call) {
    return sk_text(sk_strip(run, call->self.string, call->at[0], call->mode));
}

const sk_string *sk_replace(sk_run *run, const sk_string *text, const sk_string *old,
                            const sk_string *replacement, int64_t most) {
    sk_writer out = {.run = run};
    size_t copied = 0, from = 0, found;
    for (; most && (found = sk_string_find(run, text, old, from, text->size)) != SK_NOT_FOUND;
         most -= most > 0) {
        sk_writer_add_part(&out, text, copied, found);
        sk_writer_add(&out, replacement);
        from = copied = found + old->size;
        if (!old->size)
            from += found < text->size ? sk_utf8_width(text->data[found]) : 1;
    }
    if (!from)
        return text;
    sk_writer_add_part(&out, text, copied, text->size);
    return sk_writer_finish(&out);
}

static sk_value replace(sk_run *run, const sk_call *call) {
    return sk_text(sk_replace(run, call->self.string, sk_value_string(run, call->at[0]),
                              sk_value_string(run, call->at[1]),
                              sk_value_integer_or(run, call->at[2], -1)));
}

static size_t find_from(sk_run *run, int side, const sk_string *text, const sk_string *needle,
                        size_t begin, size_t end) {
    return (side == SK_SIDE_LEFT ? sk_string_find : sk_string_find_last)(run, text, needle, begin,
                                                                         end);
}

static const sk_string *separator_of(sk_run *run, sk_value value) {
    if (!sk_value_string(run, value)->size)
        sk_run_fail(run, "a separator cannot be empty");
    return value.string;
}

/* Both splitters list the pieces in the order in which they meet them. */
static sk_list *split_at(sk_run *run, int side, const sk_string *text, const sk_string *separator,
                         int64_t most) {
    sk_list *pieces = sk_list_new(run);
    size_t begin = 0, end = text->size, found;
    for (; most && (found = find_from(run, side, text, separator, begin, end)) != SK_NOT_FOUND;
         most -= most > 0) {
        if (side == SK_SIDE_LEFT) {
            sk_list_add(run, pieces, part(run, text, begin, found));
            begin = found + separator->size;
        } else {
            sk_list_add(run, pieces, part(run, text, found + separator->size, end));
            end = found;
        }
    }
    sk_list_add(run, pieces, part(run, text, begin, end));
    return pieces;
}

static sk_list *split_words(sk_run *run, int side, const sk_string *text, int64_t most) {
    bool forward = side == SK_SIDE_LEFT;
    int32_t (*step)(const sk_string *, size_t *) = forward ? sk_string_next : sk_string_previous;
    size_t offset = forward ? 0 : text->size, limit = forward ? text->size : 0;
    sk_list *pieces = sk_list_new(run);
    sk_run_spend(run, text->size);
    for (;; most -= most > 0) {
        size_t start = forward ? sk_string_skip_space(text, offset, limit)
                               : sk_string_skip_space_back(text, limit, offset);
        if (start == limit)
            return pieces;
        offset = most ? start : limit;
        for (size_t next = offset; offset != limit && !sk_is_space(step(text, &next));)
            offset = next;
        sk_list_add(run, pieces, part(run, text, SK_MIN(start, offset), SK_MAX(start, offset)));
    }
}

static sk_value split(sk_run *run, const sk_call *call) {
    const sk_string *text = call->self.string;
    int64_t most = sk_value_integer_or(run, call->at[1], -1);
    sk_list *pieces = sk_is_given(call->at[0])
                          ? split_at(run, call->mode, text, separator_of(run, call->at[0]), most)
                          : split_words(run, call->mode, text, most);
    return sk_sequence_of(SK_LIST,
                          call->mode == SK_SIDE_LEFT ? pieces : sk_list_copy(run, pieces, true));
}

static sk_value partition(sk_run *run, const sk_call *call) {
    const sk_string *text = call->self.string, *separator = separator_of(run, call->at[0]);
    size_t begin = find_from(run, call->mode, text, separator, 0, text->size), end;
    if (begin == SK_NOT_FOUND)
        begin = end = call->mode == SK_SIDE_LEFT ? text->size : 0;
    else
        end = begin + separator->size;
    sk_value three = sk_list_pair(run, part(run, text, 0, begin), part(run, text, begin, end));
    sk_list_add(run, three.list, part(run, text, end, text->size));
    return three;
}

static bool ends_line(int32_t character) {
    return (character >= '\n' && character <= '\r') || (character >= 0x1c && character <= 0x1e) ||
           character == 0x85 || character == 0x2028 || character == 0x2029;
}

sk_list *sk_split_lines(sk_run *run, const sk_string *text, bool keep_ends) {
    sk_list *lines = sk_list_new(run);
    size_t begin = 0;
    sk_run_spend(run, text->size);
    for (size_t offset = 0, next = 0; offset < text->size; offset = next) {
        int32_t character = sk_string_next(text, &next);
        if (!ends_line(character))
            continue;
        next += character == '\r' && next < text->size && text->data[next] == '\n';
        sk_list_add(run, lines, part(run, text, begin, keep_ends ? next : offset));
        begin = next;
    }
    if (begin < text->size)
        sk_list_add(run, lines, part(run, text, begin, text->size));
    return lines;
}

static sk_value split_lines(sk_run *run, const sk_call *call) {
    return sk_sequence_of(SK_LIST,
                          sk_split_lines(run, call->self.string, sk_value_truth(call->at[0])));
}

static sk_value join(sk_run *run, const sk_call *call) {
    const sk_list *items = sk_value_iterate(run, call->at[0]);
    sk_writer out = {.run = run};
    sk_run_spend(run, items->count);
    for (size_t i = 0; i < items->count; i++) {
        if (i)
            sk_writer_add(&out, call->self.string);
        sk_writer_add(&out, sk_value_string(run, sk_list_at(items, i)));
    }
    return sk_text(sk_writer_finish(&out));
}

/* What the arguments `start` and `end` leave of the string, or NULL if they cross.
 * `*skipped` is the number of characters before it. */
static const sk_string *window(sk_run *run, const sk_call *call, int64_t *skipped) {
    const sk_string *text = call->self.string;
    int64_t length = (int64_t)text->length, start = sk_value_integer_or(run, call->at[1], 0);
    int64_t end = sk_value_integer_or(run, call->at[2], length);
    start = start < 0 ? SK_MAX(start + length, 0) : start;
    end = end < 0 ? SK_MAX(end + length, 0) : SK_MIN(end, length);
    *skipped = start;
    if (start > end)
        return NULL;
    return sk_string_part(run, text, sk_string_offset(run, text, (size_t)start),
                          sk_string_offset(run, text, (size_t)end));
}

static sk_value find(sk_run *run, const sk_call *call) {
    int64_t skipped;
    const sk_string *needle = sk_value_string(run, call->at[0]),
                    *text = window(run, call, &skipped);
    size_t found = text ? find_from(run, call->mode, text, needle, 0, text->size) : SK_NOT_FOUND;
    if (found == SK_NOT_FOUND)
        return sk_integer(-1);
    return sk_integer(skipped + (int64_t)sk_string_part(run, text, 0, found)->length);
}

static sk_value index_of(sk_run *run, const sk_call *call) {
    sk_value found = find(run, call);
    if (found.integer < 0)
        sk_run_fail(run, "'index' found no such substring");
    return found;
}

static sk_value count_of(sk_run *run, const sk_call *call) {
    int64_t skipped;
    const sk_string *needle = sk_value_string(run, call->at[0]),
                    *text = window(run, call, &skipped);
    if (!text || !needle->size)
        return sk_integer(text ? text->length + 1 : 0);
    size_t count = 0, found = 0;
    for (; (found = sk_string_find(run, text, needle, found, text->size)) != SK_NOT_FOUND; count++)
        found += needle->size;
    return sk_integer(count);
}

static bool has_affix(sk_run *run, int side, const sk_string *text, sk_value value) {
    const sk_string *affix = sk_value_string(run, value);
    sk_run_spend_bytes(run, affix->size);
    if (!text || affix->size > text->size)
        return false;
    size_t offset = side == SK_SIDE_LEFT ? 0 : text->size - affix->size;
    return memcmp(text->data + offset, affix->data, affix->size) == 0;
}

static sk_value starts_or_ends_with(sk_run *run, const sk_call *call) {
    int64_t skipped;
    const sk_string *text = window(run, call, &skipped);
    if (call->at[0].kind != SK_TUPLE)
        return sk_boolean(has_affix(run, call->mode, text, call->at[0]));
    for (size_t i = 0; i < call->at[0].list->count; i++)
        if (has_affix(run, call->mode, text, sk_list_at(call->at[0].list, i)))
            return sk_boolean(true);
    return sk_boolean(false);
}

static sk_value remove_affix(sk_run *run, const sk_call *call) {
    const sk_string *text = call->self.string;
    if (!has_affix(run, call->mode, text, call->at[0]))
        return call->self;
    size_t size = call->at[0].string->size;
    return call->mode == SK_SIDE_LEFT ? part(run, text, size, text->size)
                                      : part(run, text, 0, text->size - size);
}

const sk_builtin sk_string_methods[] = {
    {"count", count_of, "sub start? end?", 0},
    {"endswith", starts_or_ends_with, "suffix start? end?", SK_SIDE_RIGHT},
    {"find", find, "sub start? end?", SK_SIDE_LEFT},
    {"index", index_of, "sub start? end?", SK_SIDE_LEFT},
    {"join", join, "iterable", 0},
    {"lstrip", strip, "chars?", SK_SIDE_LEFT},
    {"partition", partition, "sep", SK_SIDE_LEFT},
    {"removeprefix", remove_affix, "prefix", SK_SIDE_LEFT},
    {"removesuffix", remove_affix, "suffix", SK_SIDE_RIGHT},
    {"replace", replace, "old new count?", 0},
    {"rfind", find, "sub start? end?", SK_SIDE_RIGHT},
    {"rindex", index_of, "sub start? end?", SK_SIDE_RIGHT},
    {"rpartition", partition, "sep", SK_SIDE_RIGHT},
    {"rsplit", split, "sep? maxsplit?", SK_SIDE_RIGHT},
    {"rstrip", strip, "chars?", SK_SIDE_RIGHT},
    {"split", split, "sep? maxsplit?", SK_SIDE_LEFT},
    {"splitlines", split_lines, "keepends?", 0},
    {"startswith", starts_or_ends_with, "prefix start? end?", SK_SIDE_LEFT},
    {"strip", strip, "chars?", SK_SIDE_BOTH},
    {0},
};
