/* What json-c would lose of a schema without a word. */
#include "saker/decide.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "text/tokenizer/text_span.h"

typedef struct key {
    sk_bytes text; /* as written, without its quotes */
    size_t object; /* the offset of its object */
    size_t holder; /* one more than the index of the key that this object lies under, or 0 */
    bool holds_nul;
} key;

typedef struct key_list {
    key *items;
    size_t count, capacity;
} key_list;

/* Returns the offset of the closing quote. */
static size_t read_string(sk_bytes json, size_t start, key *into) {
    size_t end = start + 1;
    into->holds_nul = false;
    for (; end < json.size && json.data[end] != json.data[start]; end++) {
        into->holds_nul |= json.size - end > 6 && memcmp(json.data + end, "\\u0000", 6) == 0;
        end += json.data[end] == '\\';
    }
    into->text = (sk_bytes){json.data + start + 1, end - start - 1};
    return end;
}

/* Returns the offset of the comment's last byte. json-c allows both kinds. */
static size_t skip_comment(sk_bytes json, size_t start) {
    const char *closer = json.data[start + 1] == '*' ? "*/" : "\n";
    const char *end = memmem(json.data + start + 2, json.size - start - 2, closer, strlen(closer));
    return end ? (size_t)(end - json.data) + strlen(closer) - 1 : json.size;
}

static bool list_keys(sk_bytes json, key_list *keys) {
    /* For each open object: its latest string, and one more than the index of its latest key. */
    key latest[SK_JSON_MAX_DEPTH + 1] = {0};
    size_t numbers[SK_JSON_MAX_DEPTH + 1] = {0}, depth = 0;
    for (size_t i = 0; i + 1 < json.size; i++) {
        char byte = json.data[i];
        if (byte == '"' || byte == '\'') {
            i = read_string(json, i, &latest[depth]);
        } else if (byte == '/') {
            i = skip_comment(json, i);
        } else if (byte == '{' && depth < SK_JSON_MAX_DEPTH) {
            latest[depth + 1] = (key){.object = i, .holder = numbers[depth]};
            depth++;
        } else if (byte == '}' && depth) {
            depth--;
        } else if (byte == ':') {
            if (!SK_RESERVE(keys->items, keys->capacity, keys->count + 1))
                return false;
            keys->items[keys->count++] = latest[depth];
            numbers[depth] = keys->count;
        }
    }
    return true;
}

static int compare_keys(const void *left, const void *right) {
    const key *a = left, *b = right;
    if (a->object != b->object)
        return a->object < b->object ? -1 : 1;
    return sk_bytes_compare(a->text, b->text);
}

static saker_status refuse(const key_list *keys, const key *bad, saker_error *error) {
    sk_error_set(error, SAKER_ERROR_FORMAT, "\"%.*s\" %s", SK_QUOTED(bad->text),
                 bad->holds_nul ? "holds a NUL" : "is given twice");
    for (size_t holder = bad->holder; holder; holder = keys->items[holder - 1].holder)
        sk_error_context(SAKER_ERROR_FORMAT, error, "\"%.*s\"",
                         SK_QUOTED(keys->items[holder - 1].text));
    return SAKER_ERROR_FORMAT;
}

static saker_status check(const key_list *keys, saker_error *error) {
    if (!keys->count)
        return SAKER_OK;
    key *sorted = malloc(keys->count * sizeof *sorted);
    if (!sorted)
        return sk_fail_memory(error);
    memcpy(sorted, keys->items, keys->count * sizeof *sorted);
    qsort(sorted, keys->count, sizeof *sorted, compare_keys);
    saker_status status = SAKER_OK;
    for (size_t i = 0; i < keys->count && status == SAKER_OK; i++)
        if (sorted[i].holds_nul || (i && compare_keys(&sorted[i - 1], &sorted[i]) == 0))
            status = refuse(keys, &sorted[i], error);
    free(sorted);
    return status;
}

saker_status saker_schema_check_keys(const char *text, size_t length, saker_error *error) {
    sk_bytes json = {text, length};
    key_list keys = {0};
    saker_status status = list_keys(json, &keys) ? check(&keys, error) : sk_fail_memory(error);
    free(keys.items);
    return status;
}
