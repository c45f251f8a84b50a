#include "decode/grammar/charset.h"

#include <stdlib.h>

#include "base/bits.h"
#include "base/number.h"

enum { FIRST_SURROGATE = 0xd800, LAST_SURROGATE = 0xdfff };

void sk_ranges_add(sk_ranges *ranges, uint32_t low, uint32_t high) {
    if (low > high)
        return;
    if (SK_RESERVE(ranges->items, ranges->capacity, ranges->count + 1))
        ranges->items[ranges->count++] = (sk_range){low, high};
    else
        ranges->failed = true;
}

void sk_ranges_add_all(sk_ranges *ranges, const sk_range *items, size_t count) {
    for (size_t i = 0; i < count; i++)
        sk_ranges_add(ranges, items[i].low, items[i].high);
}

static int compare_ranges(const void *left, const void *right) {
    return (int)((const sk_range *)left)->low - (int)((const sk_range *)right)->low;
}

void sk_ranges_tidy(sk_ranges *ranges) {
    sk_ranges tidy = {.failed = ranges->failed};
    if (ranges->count > 1)
        qsort(ranges->items, ranges->count, sizeof *ranges->items, compare_ranges);
    for (size_t i = 0; i < ranges->count;) {
        sk_range joined = ranges->items[i++];
        for (; i < ranges->count && ranges->items[i].low <= joined.high + 1; i++)
            joined.high = SK_MAX(joined.high, ranges->items[i].high);
        sk_ranges_add(&tidy, joined.low, SK_MIN(joined.high, FIRST_SURROGATE - 1));
        sk_ranges_add(&tidy, SK_MAX(joined.low, LAST_SURROGATE + 1), joined.high);
    }
    free(ranges->items);
    *ranges = tidy;
}

void sk_ranges_invert(sk_ranges *ranges) {
    sk_ranges_tidy(ranges);
    sk_ranges gaps = {.failed = ranges->failed};
    uint32_t next = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        if (ranges->items[i].low > 0)
            sk_ranges_add(&gaps, next, ranges->items[i].low - 1);
        next = ranges->items[i].high + 1;
    }
    sk_ranges_add(&gaps, next, SK_LAST_CHARACTER);
    free(ranges->items);
    *ranges = gaps;
}

/* The first range that does not end before `character`, or NULL. */
static const sk_range *range_from(const sk_charset *set, uint32_t character) {
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->ranges[middle].high < character)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set->count ? set->ranges + low : NULL;
}

bool sk_charset_has_any(const sk_charset *set, uint32_t low, uint32_t high) {
    const sk_range *range = range_from(set, low);
    return range && range->low <= high && low <= high;
}

bool sk_charset_has_all(const sk_charset *set, uint32_t low, uint32_t high) {
    const sk_range *range = range_from(set, low);
    return range && range->low <= low && range->high >= high;
}

static sk_kinds whole_kinds(const sk_charset *set) {
    bool has_spaces = true, has_others = true;
    uint32_t next = SK_KIND_COUNT;
    for (size_t i = 0; i < SK_COUNT(sk_wide_spaces); i++) {
        sk_range space = sk_wide_spaces[i];
        if (next < FIRST_SURROGATE && space.low > LAST_SURROGATE) {
            has_others &= sk_charset_has_all(set, next, FIRST_SURROGATE - 1);
            next = LAST_SURROGATE + 1;
        }
        has_others &= sk_charset_has_all(set, next, space.low - 1);
        has_spaces &= sk_charset_has_all(set, space.low, space.high);
        next = space.high + 1;
    }
    sk_kinds kinds = {{set->ascii[0] >> SK_KIND_FIRST_ASCII << SK_KIND_FIRST_ASCII, set->ascii[1]}};
    if (has_spaces)
        sk_bit_set(kinds.bits, SK_KIND_WIDE_SPACE);
    if (has_others && sk_charset_has_all(set, next, SK_LAST_CHARACTER))
        sk_bit_set(kinds.bits, SK_KIND_WIDE);
    return kinds;
}

sk_charset sk_charset_of(const sk_range *ranges, size_t count) {
    sk_charset set = {.ranges = ranges, .count = count};
    for (size_t i = 0; i < count; i++)
        for (uint32_t character = ranges[i].low; character <= SK_MIN(ranges[i].high, 0x7f);
             character++)
            sk_bit_set(set.ascii, character);
    set.kinds = whole_kinds(&set);
    set.has_wide = sk_charset_has_any(&set, 0x80, SK_LAST_CHARACTER);
    set.is_broad =
        sk_charset_has_any(&set, 0, ' ' - 1) || sk_charset_has_any(&set, 0x7f, SK_LAST_CHARACTER);
    return set;
}
