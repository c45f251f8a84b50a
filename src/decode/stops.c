#include "decode/stops.h"

#include <string.h>

#include "decode/checks.h"

static saker_status add(sk_stops *stops, const char *string, saker_error *error) {
    /* Whole characters can only match at whole characters, so no cut ever splits one. */
    SK_TRY(sk_check_string(string, SAKER_MAX_STOP_BYTES, error));
    size_t size = strlen(string);
    const char *copy = sk_arena_copy(&stops->arena, string, size);
    if (!copy)
        return sk_fail_memory(error);
    stops->strings[stops->count++] = (sk_bytes){copy, size};
    return SAKER_OK;
}

saker_status sk_stops_init(sk_stops *stops, const char *const *strings, size_t count,
                           saker_error *error) {
    *stops = (sk_stops){0};
    if (count == 0)
        return SAKER_OK;
    if (count > SAKER_MAX_STOP_STRINGS)
        return sk_fail(error, SAKER_ERROR_LIMIT, "%zu stop strings are more than the limit of %d",
                       count, SAKER_MAX_STOP_STRINGS);
    stops->strings = sk_arena_alloc(&stops->arena, count, sizeof *stops->strings);
    if (!stops->strings)
        return sk_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        SK_TRY(sk_error_context(add(stops, strings[i], error), error, "stop string %zu", i + 1));
    return SAKER_OK;
}

void sk_stops_free(sk_stops *stops) {
    sk_arena_free(&stops->arena);
    *stops = (sk_stops){0};
}

static const char *earliest_match(const sk_stops *stops, const char *text, size_t size) {
    const char *earliest = NULL;
    for (size_t i = 0; i < stops->count; i++) {
        const char *match = memmem(text, size, stops->strings[i].data, stops->strings[i].size);
        if (match && (!earliest || match < earliest))
            earliest = match;
    }
    return earliest;
}

static bool begins_a_stop(const sk_stops *stops, const char *text, size_t size) {
    for (size_t i = 0; i < stops->count; i++)
        if (size < stops->strings[i].size && memcmp(text, stops->strings[i].data, size) == 0)
            return true;
    return false;
}

bool sk_stops_scan(const sk_stops *stops, sk_bytes text, size_t *clear) {
    if (*clear == text.size)
        return false;
    const char *match = earliest_match(stops, text.data + *clear, text.size - *clear);
    if (match) {
        *clear = (size_t)(match - text.data);
        return true;
    }
    while (*clear < text.size && !begins_a_stop(stops, text.data + *clear, text.size - *clear))
        ++*clear;
    return false;
}

size_t sk_stops_index(const sk_stops *stops, sk_bytes text) {
    size_t best = stops->count;
    for (size_t i = 0; i < stops->count; i++) {
        sk_bytes stop = stops->strings[i];
        if (stop.size <= text.size && memcmp(text.data, stop.data, stop.size) == 0 &&
            (best == stops->count || stop.size < stops->strings[best].size))
            best = i;
    }
    return best;
}
