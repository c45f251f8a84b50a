#include "text/tokenizer/token_index.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/bits.h"
#include "base/number.h"
#include "base/utf8.h"
#include "text/tokenizer/pipeline.h"

/* A longer token is left out, which bounds the depth of the trie. */
enum { MAX_TOKEN_BYTES = 1024 };

const sk_range sk_wide_spaces[8] = {{0xa0, 0xa0},     {0x1680, 0x1680}, {0x2000, 0x200a},
                                    {0x2028, 0x2029}, {0x202f, 0x202f}, {0x205f, 0x205f},
                                    {0x3000, 0x3000}, {0xfeff, 0xfeff}};

typedef struct entry {
    sk_bytes bytes;
    sk_kinds kinds;
    saker_token token;
    uint8_t length; /* characters, up to SK_LONG_TOKEN */
} entry;

static saker_status read_bytes(const sk_tokenizer *tokenizer, sk_token_index *index,
                               saker_error *error) {
    sk_buffer *bytes = &index->bytes;
    sk_buffer_extend(bytes, 0);
    for (saker_token token = 0; token < index->token_count; token++) {
        size_t start = bytes->size;
        bool started = true;
        if (sk_image_has(&tokenizer->image, token, SK_TOKEN_IN_MODEL | SK_TOKEN_ADDED) &&
            !sk_tokenizer_is_control(tokenizer, token))
            sk_decode_spelling(&tokenizer->decoder,
                               sk_added_spelling(&tokenizer->added, &tokenizer->image, token),
                               &started, bytes);
        if (bytes->size - start > MAX_TOKEN_BYTES || bytes->size > UINT32_MAX)
            sk_buffer_truncate(bytes, start);
        index->byte_starts[token + 1] = (uint32_t)bytes->size;
    }
    return sk_buffer_status(bytes, error);
}

static unsigned kind_of(uint32_t character) {
    if (character < SK_KIND_COUNT)
        return character < SK_KIND_FIRST_ASCII ? SK_KIND_ODD : character;
    for (size_t i = 0; i < SK_COUNT(sk_wide_spaces); i++)
        if (character >= sk_wide_spaces[i].low && character <= sk_wide_spaces[i].high)
            return SK_KIND_WIDE_SPACE;
    return SK_KIND_WIDE;
}

/* Whether bytes that are no whole character are the start of one. If so, the lowest or the highest
 * continuation bytes finish it. */
static bool can_be_finished(const char *bytes, size_t size) {
    char lowest[4] = "\x80\x80\x80\x80", highest[4] = "\xbf\xbf\xbf\xbf";
    if (size >= sk_utf8_width(bytes[0]))
        return false;
    memcpy(lowest, bytes, size);
    memcpy(highest, bytes, size);
    return sk_utf8_valid_prefix(lowest, 4) || sk_utf8_valid_prefix(highest, 4);
}

static entry describe(saker_token token, sk_bytes bytes) {
    entry described = {.bytes = bytes, .token = token};
    for (size_t done = 0; done < bytes.size && described.length < SK_LONG_TOKEN;) {
        int32_t character;
        size_t left = bytes.size - done;
        utf8proc_ssize_t width = utf8proc_iterate((const uint8_t *)bytes.data + done,
                                                  (utf8proc_ssize_t)left, &character);
        unsigned kind = width > 0                                  ? kind_of((uint32_t)character)
                        : can_be_finished(bytes.data + done, left) ? SK_KIND_WIDE
                                                                   : SK_KIND_ODD;
        sk_bit_set(described.kinds.bits, kind);
        described.length = kind == SK_KIND_ODD ? SK_LONG_TOKEN : described.length + 1;
        done += width > 0 ? (size_t)width : left;
    }
    if (described.length == SK_LONG_TOKEN)
        sk_bit_set(described.kinds.bits, SK_KIND_ODD);
    return described;
}

static int compare_entries(const void *left, const void *right) {
    return sk_bytes_compare(((const entry *)left)->bytes, ((const entry *)right)->bytes);
}

static void fill_sets(sk_token_index *index, const entry *entries, size_t count) {
    size_t words = index->words;
    for (const entry *each = entries; each < entries + count; each++) {
        for (size_t half = 0; half < 2; half++)
            for (uint64_t bits = each->kinds.bits[half]; bits; bits &= bits - 1)
                sk_bit_set(index->containing + (64 * half + sk_lowest_bit(bits)) * words,
                           (size_t)each->token);
        if (each->length < SK_LONG_TOKEN)
            sk_bit_set(index->within + each->length * words, (size_t)each->token);
    }
    for (size_t word = words; word < SK_LONG_TOKEN * words; word++)
        index->within[word] |= index->within[word - words];
}

/* Adds the children of a node whose tokens share `depth` bytes, and sums its tokens up. */
static bool add_children(sk_token_index *index, const entry *entries, size_t number, size_t depth) {
    sk_trie_node node = index->nodes[number];
    node.children = (uint32_t)index->node_count;
    for (uint32_t i = node.start; i < node.end; i++) {
        node.kinds.bits[0] |= entries[i].kinds.bits[0] % (1 << SK_KIND_FIRST_ASCII);
        node.longest = SK_MAX(node.longest, entries[i].length);
        if (entries[i].bytes.size == depth)
            continue;
        uint8_t byte = (uint8_t)entries[i].bytes.data[depth];
        if (!node.child_count || index->nodes[index->node_count - 1].byte != byte) {
            if (!SK_RESERVE(index->nodes, index->node_capacity, index->node_count + 1))
                return false;
            index->nodes[index->node_count++] = (sk_trie_node){.start = i, .byte = byte};
            node.child_count++;
        }
        index->nodes[index->node_count - 1].end = i + 1;
    }
    for (size_t child = node.children; child < node.children + node.child_count; child++) {
        if (!add_children(index, entries, child, depth + 1))
            return false;
        node.kinds.bits[0] |= index->nodes[child].kinds.bits[0];
        node.kinds.bits[1] |= index->nodes[child].kinds.bits[1];
    }
    if (node.byte >= SK_KIND_FIRST_ASCII && node.byte < SK_KIND_COUNT)
        sk_bit_set(node.kinds.bits, node.byte);
    index->nodes[number] = node;
    return true;
}

/* `entries` has room for all tokens. */
static saker_status arrange(sk_token_index *index, entry *entries, saker_error *error) {
    uint32_t count = 0;
    for (saker_token token = 0; token < index->token_count; token++)
        if (sk_token_bytes(index, token).size)
            entries[count++] = describe(token, sk_token_bytes(index, token));
    fill_sets(index, entries, count);
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++)
        index->sorted[i] = entries[i].token;
    if (!SK_RESERVE(index->nodes, index->node_capacity, (size_t)count + 1))
        return sk_fail_memory(error);
    index->nodes[index->node_count++] = (sk_trie_node){.end = count};
    return add_children(index, entries, 0, 0) ? SAKER_OK : sk_fail_memory(error);
}

static saker_status build(const sk_tokenizer *tokenizer, sk_token_index *index,
                          saker_error *error) {
    index->token_count = sk_tokenizer_count(tokenizer);
    size_t slots = (size_t)index->token_count + 1;
    index->words = SK_CEIL_DIV(slots, 64);
    index->byte_starts = calloc(slots, sizeof *index->byte_starts);
    index->sorted = calloc(slots, sizeof *index->sorted);
    index->containing = calloc(SK_KIND_COUNT * index->words, sizeof *index->containing);
    index->within = calloc(SK_LONG_TOKEN * index->words, sizeof *index->within);
    if (!index->byte_starts || !index->sorted || !index->containing || !index->within)
        return sk_fail_memory(error);
    SK_TRY(read_bytes(tokenizer, index, error));
    entry *entries = calloc(slots, sizeof *entries);
    saker_status status = entries ? arrange(index, entries, error) : sk_fail_memory(error);
    free(entries);
    return status;
}

saker_status sk_tokenizer_index(const sk_tokenizer *tokenizer, const sk_token_index **index,
                                saker_error *error) {
    sk_lazy_index *lazy = (sk_lazy_index *)&tokenizer->lazy;
    pthread_mutex_lock(&lazy->lock);
    saker_status status = lazy->index.nodes ? SAKER_OK : build(tokenizer, &lazy->index, error);
    if (status != SAKER_OK)
        sk_token_index_free(&lazy->index);
    pthread_mutex_unlock(&lazy->lock);
    *index = &lazy->index;
    return status;
}

void sk_token_index_free(sk_token_index *index) {
    sk_buffer_free(&index->bytes);
    free(index->byte_starts);
    free(index->sorted);
    free(index->nodes);
    free(index->containing);
    free(index->within);
    *index = (sk_token_index){0};
}

const sk_trie_node *sk_trie_find(const sk_token_index *index, sk_bytes bytes) {
    const sk_trie_node *node = index->nodes;
    for (size_t i = 0; i < bytes.size; i++) {
        const sk_trie_node *child = index->nodes + node->children, *end = child + node->child_count;
        while (child < end && child->byte != (uint8_t)bytes.data[i])
            child++;
        if (child == end)
            return NULL;
        node = child;
    }
    return node;
}
