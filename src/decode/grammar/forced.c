#include "decode/grammar/forced.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/utf8.h"
#include "text/text.h"

enum {
    CONTEXT_TOKENS = 4, /* encoded again before the forced text, so that it splits as in place */
    MAX_FORCED_BYTES = 1024,
    MAX_FORCED_TOKENS = 256,
};

/* A run of forced bytes. */
typedef struct stretch {
    sk_masker *masker;
    const sk_token_index *index;
    sk_buffer text; /* what came before, and from `start` on the forced bytes */
    size_t start;
    sk_state end;
    sk_token_list encoded;
} stretch;

static sk_state after_byte(sk_masker *masker, sk_state state, uint8_t byte) {
    return sk_masker_take(masker, state, (sk_bytes){(const char *)&byte, 1});
}

/* The one byte that must come next, or -1. */
static int only_byte(sk_masker *masker, sk_state state) {
    sk_state_facts facts = masker->automaton.facts[state];
    int only = -1;
    if (facts.may_end || facts.takes_token)
        return -1;
    for (size_t word = 0; word < 4; word++) {
        for (uint64_t bits = facts.next_bytes[word]; bits; bits &= bits - 1) {
            uint8_t byte = (uint8_t)(64 * word + sk_lowest_bit(bits));
            if (after_byte(masker, state, byte) == SK_DEAD)
                continue;
            if (only >= 0)
                return -1;
            only = byte;
        }
    }
    return only;
}

/* The one control token that must come next, or -1. */
static saker_token only_token(const sk_automaton *automaton, sk_state state) {
    size_t count;
    const sk_thread *threads = sk_threads_of(automaton, state, &count);
    if (!count || threads[0].rule != threads[count - 1].rule)
        return -1;
    sk_rule_shape shape = sk_shape_of(automaton->grammar, threads[0].rule);
    return shape.kind == SK_RULE_TOKEN ? (saker_token)shape.first : -1;
}

static void append_context(stretch *self, const sk_token_list *accepted) {
    size_t first = accepted->count;
    while (first > 0 && accepted->count - first < CONTEXT_TOKENS &&
           sk_token_bytes(self->index, accepted->items[first - 1]).size)
        first--;
    for (size_t i = first; i < accepted->count; i++) {
        sk_bytes bytes = sk_token_bytes(self->index, accepted->items[i]);
        while (!self->text.size && bytes.size && (bytes.data[0] & 0xc0) == 0x80)
            bytes = (sk_bytes){bytes.data + 1, bytes.size - 1};
        sk_buffer_append(&self->text, bytes.data, bytes.size);
    }
}

/* Whether a token could start at `offset` and reach past the forced bytes. */
static bool may_merge(stretch *self, size_t offset) {
    const sk_trie_node *node =
        sk_trie_find(self->index, (sk_bytes){self->text.data + offset, self->text.size - offset});
    for (size_t i = 0; node && i < node->child_count; i++)
        if (after_byte(self->masker, self->end, self->index->nodes[node->children + i].byte))
            return true;
    return false;
}

/* The first encoded token of the forced bytes, which end at `size`. There is none if they start
 * inside a token, or if the tokenizer changed them. */
static size_t first_forced_token(const stretch *self, size_t size) {
    size_t first = self->encoded.count;
    while (first > 0 && size > self->start) {
        sk_bytes bytes = sk_token_bytes(self->index, self->encoded.items[--first]);
        if (!bytes.size || bytes.size > size - self->start ||
            memcmp(self->text.data + size - bytes.size, bytes.data, bytes.size) != 0)
            break;
        size -= bytes.size;
    }
    return size == self->start ? first : self->encoded.count;
}

/* Appends the tokens that are certain, and moves `*state` past them. */
static saker_status split(stretch *self, sk_state *state, sk_token_list *forced,
                          saker_error *error) {
    SK_TRY(sk_buffer_status(&self->text, error));
    size_t size = sk_utf8_valid_prefix(self->text.data, self->text.size);
    bool *literal = malloc(size + 1);
    if (!literal)
        return sk_fail_memory(error);
    memset(literal, true, size);
    sk_encode_input input = {.text = {self->text.data, size}, .literal = literal};
    saker_status status =
        sk_tokenizer_encode(sk_text_tokenizer(self->masker->automaton.grammar->tokenizer), &input,
                            &self->encoded, error);
    free(literal);
    SK_TRY(status);
    size_t offset = self->start;
    for (size_t i = first_forced_token(self, size);
         i < self->encoded.count && !may_merge(self, offset); i++) {
        sk_bytes bytes = sk_token_bytes(self->index, self->encoded.items[i]);
        SK_TRY(sk_token_list_add(forced, self->encoded.items[i], error));
        *state = sk_masker_take(self->masker, *state, bytes);
        offset += bytes.size;
    }
    return SAKER_OK;
}

static saker_status force_bytes(sk_masker *masker, sk_state *state, const sk_token_list *context,
                                sk_token_list *forced, saker_error *error) {
    int byte = only_byte(masker, *state);
    if (byte < 0)
        return SAKER_OK;
    stretch self = {.masker = masker, .index = masker->automaton.grammar->index, .end = *state};
    append_context(&self, context);
    self.start = self.text.size;
    for (size_t count = 0; byte >= 0 && count < MAX_FORCED_BYTES; count++) {
        sk_buffer_append(&self.text, &(uint8_t){(uint8_t)byte}, 1);
        self.end = after_byte(masker, self.end, (uint8_t)byte);
        byte = only_byte(masker, self.end);
    }
    saker_status status = split(&self, state, forced, error);
    sk_buffer_free(&self.text);
    free(self.encoded.items);
    return status;
}

saker_status sk_find_forced(sk_masker *masker, sk_state state, const sk_token_list *accepted,
                            sk_token_list *forced, saker_error *error) {
    const sk_token_list none = {0};
    size_t start = forced->count;
    for (const sk_token_list *context = accepted; forced->count - start < MAX_FORCED_TOKENS;
         context = &none) {
        SK_TRY(force_bytes(masker, &state, context, forced, error));
        saker_token token = only_token(&masker->automaton, state);
        if (token < 0)
            break;
        SK_TRY(sk_token_list_add(forced, token, error));
        state = sk_automaton_take_token(&masker->automaton, state, token);
    }
    return SAKER_OK;
}
