#include "text/reply/marker_search.h"

#include <string.h>

/* The index of a marker that starts with the `size` bytes of `text`, or -1. */
static int find_beginning(const sk_marker_search *search, const char *text, size_t size) {
    for (int i = 0; i < SK_MAX_MARKERS; i++) {
        const char *marker = search->markers[i];
        if (marker && strlen(marker) >= size && memcmp(marker, text, size) == 0)
            return i;
    }
    return -1;
}

int sk_marker_next(sk_marker_search *search, char byte, sk_bytes *released) {
    memmove(search->window, search->window + search->released, search->held);
    search->window[search->held++] = byte;
    int found = -1;
    for (search->released = 0; search->held; search->released++, search->held--)
        if ((found = find_beginning(search, search->window + search->released, search->held)) >= 0)
            break;
    *released = (sk_bytes){search->window, search->released};
    if (found < 0 || search->markers[found][search->held])
        return -1;
    search->held = 0;
    return found;
}

sk_bytes sk_marker_flush(sk_marker_search *search) {
    sk_bytes held = {search->window + search->released, search->held};
    search->held = 0;
    return held;
}
