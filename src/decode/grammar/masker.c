/* A mask is a walk down the trie of tokens, which leaves a branch as soon as the automaton dies.
 * Inside a string nearly every branch lives. So there the tokens that are plain content come from
 * the index's sets, and the walk visits only the branches with some other character in them.
 * Where characters are counted, each token brings a new state. Its short tokens are then copied
 * from the mask of the same state without the counts, which is found once. */
#include "decode/grammar/masker.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/number.h"

typedef struct walk {
    sk_masker *masker;
    const sk_token_index *index;
    uint64_t *tokens;
    /* Decided already: the tokens that fit this run, and all of up to this many characters. */
    sk_character_run settled_run;
    uint32_t settled_length;
} walk;

static sk_state take_byte(sk_masker *masker, sk_state state, uint8_t byte) {
    const uint64_t *alike = masker->automaton.facts[state].alike;
    if (byte < 0x80 && sk_bit_get(alike, byte))
        byte = (uint8_t)(alike[0] ? sk_lowest_bit(alike[0]) : 64 + sk_lowest_bit(alike[1]));
    sk_kept_step *kept = masker->steps + (state * 97 + byte) % SK_KEPT_STEPS;
    if (kept->from != state || kept->byte != byte)
        *kept =
            (sk_kept_step){state, sk_automaton_take_byte(&masker->automaton, state, byte), byte};
    return kept->to;
}

sk_state sk_masker_take(sk_masker *masker, sk_state state, sk_bytes bytes) {
    for (size_t i = 0; i < bytes.size && state != SK_DEAD; i++)
        state = take_byte(masker, state, (uint8_t)bytes.data[i]);
    return state;
}

static bool fits_run(const sk_trie_node *node, const sk_character_run *run) {
    return !(node->kinds.bits[0] & ~run->kinds.bits[0]) &&
           !(node->kinds.bits[1] & ~run->kinds.bits[1]) && node->longest <= run->room;
}

static void allow(const walk *self, uint32_t start, uint32_t end) {
    for (uint32_t i = start; i < end; i++)
        sk_bit_set(self->tokens, (size_t)self->index->sorted[i]);
}

/* `state` is the one after the parent's bytes, and `in_run` says if those fit the settled run. */
static void visit_children(const walk *self, const sk_trie_node *parent, sk_state state,
                           bool in_run) {
    sk_state_facts facts = self->masker->automaton.facts[state];
    const sk_trie_node *nodes = self->index->nodes, *first = nodes + parent->children;
    for (const sk_trie_node *node = first; node < first + parent->child_count; node++) {
        if (node->longest <= self->settled_length || !sk_bit_get(facts.next_bytes, node->byte) ||
            (in_run && fits_run(node, &self->settled_run)))
            continue;
        if (fits_run(node, &facts.run)) {
            allow(self, node->start, node->end);
            continue;
        }
        sk_state next = take_byte(self->masker, state, node->byte);
        if (next == SK_DEAD)
            continue;
        allow(self, node->start, node->child_count ? nodes[node->children].start : node->end);
        if (node->child_count)
            visit_children(self, node, next,
                           in_run && (node->byte >= SK_KIND_COUNT ||
                                      sk_bit_get(self->settled_run.kinds.bits, node->byte)));
    }
}

static void find_run_tokens(sk_masker *masker, const sk_token_index *index, sk_kinds kinds) {
    size_t words = index->words;
    uint64_t *restrict tokens = masker->run_tokens;
    memcpy(tokens, index->within + (SK_LONG_TOKEN - 1) * words, words * sizeof *tokens);
    for (size_t kind = 0; kind < SK_KIND_COUNT; kind++) {
        const uint64_t *containing = index->containing + kind * words;
        if (!sk_bit_get(kinds.bits, kind))
            for (size_t word = 0; word < words; word++)
                tokens[word] &= ~containing[word];
    }
    masker->run_kinds = kinds;
}

/* A narrow run, such as an indent, has so few tokens that the walk finds them sooner. */
static bool is_wide(sk_character_run run) {
    return __builtin_popcountll(run.kinds.bits[0]) + __builtin_popcountll(run.kinds.bits[1]) > 16;
}

/* Allows those of `tokens` that have at most `length` characters. */
static void allow_short(const walk *self, const uint64_t *tokens, uint32_t length) {
    size_t words = self->index->words;
    const uint64_t *within = self->index->within + SK_MIN(length, SK_LONG_TOKEN - 1) * words;
    for (size_t word = 0; word < words; word++)
        self->tokens[word] |= tokens[word] & within[word];
}

static void settle_run(walk *self, sk_state state) {
    sk_masker *masker = self->masker;
    sk_character_run run = masker->automaton.facts[state].run;
    if (!is_wide(run))
        return;
    if (memcmp(&masker->run_kinds, &run.kinds, sizeof run.kinds) != 0)
        find_run_tokens(masker, self->index, run.kinds);
    allow_short(self, masker->run_tokens, run.room);
    self->settled_run = run;
    /* If nothing else can take what is too long for the run, that is decided too. */
    if (run.room < SK_LONG_TOKEN && sk_automaton_run_is_alone(&masker->automaton, state))
        self->settled_run.room = SK_LONG_TOKEN;
}

static void settle_short_tokens(walk *self, sk_state state) {
    sk_automaton *automaton = &self->masker->automaton;
    uint32_t slack;
    sk_state uncounted = sk_automaton_forget_counts(automaton, state, &slack);
    const uint64_t *tokens = uncounted == state ? NULL : sk_masker_tokens(self->masker, uncounted);
    if (!tokens || slack <= automaton->most_needed)
        return;
    self->settled_length = SK_MIN(slack - automaton->most_needed, SK_LONG_TOKEN - 1);
    allow_short(self, tokens, self->settled_length);
}

/* The state's mask, or else the one that has gone unused for longest. */
static struct sk_kept_mask *find_mask(sk_masker *masker, sk_state state) {
    struct sk_kept_mask *oldest = masker->masks;
    for (struct sk_kept_mask *mask = masker->masks; mask < masker->masks + SK_KEPT_MASKS; mask++) {
        if (mask->state == state)
            return mask;
        if (mask->last_use < oldest->last_use)
            oldest = mask;
    }
    return oldest;
}

static bool have_set(uint64_t **tokens, size_t words) {
    if (!*tokens)
        *tokens = malloc(words * sizeof **tokens);
    return *tokens != NULL;
}

const uint64_t *sk_masker_tokens(sk_masker *masker, sk_state state) {
    sk_automaton *automaton = &masker->automaton;
    const sk_token_index *index = automaton->grammar->index;
    if (automaton->error.status != SAKER_OK)
        return NULL;
    struct sk_kept_mask *mask = find_mask(masker, state);
    if (!have_set(&mask->tokens, index->words) || !have_set(&masker->run_tokens, index->words)) {
        (void)sk_fail_memory(&automaton->error);
        return NULL;
    }
    mask->last_use = ++masker->uses;
    if (mask->state == state)
        return mask->tokens;
    mask->state = state;
    walk self = {.masker = masker, .index = index, .tokens = mask->tokens};
    memset(mask->tokens, 0, index->words * sizeof *mask->tokens);
    settle_short_tokens(&self, state);
    settle_run(&self, state);
    visit_children(&self, index->nodes, state, true);
    return automaton->error.status == SAKER_OK ? mask->tokens : NULL;
}

void sk_masker_free(sk_masker *masker) {
    const saker_grammar *grammar = masker->automaton.grammar;
    sk_automaton_free(&masker->automaton);
    for (size_t i = 0; i < SK_KEPT_MASKS; i++)
        free(masker->masks[i].tokens);
    free(masker->run_tokens);
    memset(masker, 0, sizeof *masker);
    masker->automaton.grammar = grammar;
}
