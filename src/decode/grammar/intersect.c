/* Runs two rules side by side over all characters, and writes each pair of states that they reach
 * as a rule of its own. */
#include "decode/grammar/intersect.h"

#include <stdlib.h>

#include "base/number.h"
#include "decode/grammar/automaton.h"

typedef struct state_pair {
    sk_state first, second;
} state_pair;

typedef struct edge {
    uint32_t from, to;
    sk_range characters;
} edge;

typedef struct product {
    sk_builder *builder;
    bool second_must_match;
    sk_automaton automaton;
    sk_table pairs; /* of state_pair; the value is its rule, or a forward to that */
    edge *edges;    /* [edge_count], by `from` */
    size_t edge_count, edge_capacity;
    uint32_t *cuts; /* [cut_count]: where the sets of the present pair start and stop */
    size_t cut_count, cut_capacity;
} product;

/* Hands the automaton's work and any failure over to the builder. */
static void close_automaton(sk_builder *builder, sk_automaton *automaton) {
    if (!sk_builder_failed(builder))
        builder->error = automaton->error;
    sk_builder_spend(builder, automaton->steps);
    sk_automaton_free(automaton);
}

static bool is_running(const product *self) {
    return !sk_builder_failed(self->builder) && self->automaton.error.status == SAKER_OK;
}

static uint32_t number_pair(product *self, state_pair pair) {
    uint32_t number;
    sk_builder_allocated(self->builder, sk_table_add(&self->pairs, &pair, sizeof pair, &number));
    if (number == SK_MAX_PRODUCT_STATES)
        sk_builder_fail(self->builder, SAKER_ERROR_LIMIT,
                        "combining the rules for one string is limited to %d states",
                        SK_MAX_PRODUCT_STATES);
    return number;
}

static void add_cuts(product *self, sk_state state) {
    const saker_grammar *grammar = self->builder->grammar;
    size_t count;
    const sk_thread *threads = sk_threads_of(&self->automaton, state, &count);
    for (size_t i = 0; i < count; i++) {
        sk_rule_shape shape = sk_shape_of(grammar, threads[i].rule);
        if (shape.kind != SK_RULE_CHARACTER || (i > 0 && threads[i - 1].rule == threads[i].rule))
            continue;
        const sk_charset *set = grammar->sets + shape.first;
        if (!sk_builder_spend(self->builder, set->count) ||
            !sk_builder_allocated(self->builder, SK_RESERVE(self->cuts, self->cut_capacity,
                                                            self->cut_count + 2 * set->count)))
            return;
        for (size_t j = 0; j < set->count; j++) {
            self->cuts[self->cut_count++] = set->ranges[j].low;
            self->cuts[self->cut_count++] = set->ranges[j].high + 1;
        }
    }
}

static int compare_cuts(const void *left, const void *right) {
    return (int)*(const uint32_t *)left - (int)*(const uint32_t *)right;
}

/* Between two cuts, all characters lead to the same pair. */
static void explore(product *self, uint32_t from) {
    state_pair pair = *(const state_pair *)sk_table_key(&self->pairs, from);
    self->cut_count = 0;
    add_cuts(self, pair.first);
    add_cuts(self, pair.second);
    if (self->cut_count)
        qsort(self->cuts, self->cut_count, sizeof *self->cuts, compare_cuts);
    for (size_t i = 1; i < self->cut_count && is_running(self); i++) {
        uint32_t low = self->cuts[i - 1], end = self->cuts[i];
        if (low == end)
            continue;
        state_pair next = {sk_automaton_take_character(&self->automaton, pair.first, low),
                           sk_automaton_take_character(&self->automaton, pair.second, low)};
        if (next.first == SK_DEAD || (next.second == SK_DEAD && self->second_must_match))
            continue;
        if (sk_builder_allocated(
                self->builder, SK_RESERVE(self->edges, self->edge_capacity, self->edge_count + 1)))
            self->edges[self->edge_count++] = (edge){from, number_pair(self, next), {low, end - 1}};
    }
}

static int compare_edges(const void *left, const void *right) {
    const edge *a = left, *b = right;
    return a->from != b->from ? (int)a->from - (int)b->from : (int)a->to - (int)b->to;
}

static sk_rule rule_of_pair(product *self, uint32_t number) {
    sk_rule *rule = &self->pairs.entries[number].value;
    if (*rule == SK_NOTHING)
        *rule = sk_build_forward(self->builder);
    return *rule;
}

/* Takes the pair's edges off the end of the list. Those back to itself become a repeat, which masks
 * treat as a run. */
static sk_rule write_pair(product *self, uint32_t number) {
    sk_builder *builder = self->builder;
    state_pair pair = *(const state_pair *)sk_table_key(&self->pairs, number);
    const sk_state_facts *facts = self->automaton.facts;
    bool may_end =
        facts[pair.first].may_end && facts[pair.second].may_end == self->second_must_match;
    sk_rule loop = SK_EMPTY, exits = may_end ? SK_EMPTY : SK_NOTHING;
    sk_ranges characters = {0};
    while (self->edge_count && self->edges[self->edge_count - 1].from == number) {
        const edge *last = self->edges + --self->edge_count;
        sk_ranges_add(&characters, last->characters.low, last->characters.high);
        if (self->edge_count && compare_edges(last - 1, last) == 0)
            continue;
        sk_rule set = sk_build_set(builder, &characters);
        if (last->to == number)
            loop = sk_build_repeat(builder, set, 0, SK_UNBOUNDED);
        else
            exits =
                SK_CHOICE(builder, SK_SEQUENCE(builder, set, rule_of_pair(self, last->to)), exits);
    }
    return SK_SEQUENCE(builder, loop, exits);
}

/* The last pairs come first, so that only edges that lead back need a forward rule. */
static sk_rule write_pairs(product *self) {
    sk_builder *builder = self->builder;
    sk_rule first_new = sk_next_rule(builder), rule = SK_NOTHING;
    if (self->edge_count)
        qsort(self->edges, self->edge_count, sizeof *self->edges, compare_edges);
    for (uint32_t number = (uint32_t)self->pairs.count; number-- > 0;) {
        rule = write_pair(self, number);
        sk_define_forward(builder, self->pairs.entries[number].value, rule);
        self->pairs.entries[number].value = rule;
    }
    sk_settle(builder, first_new);
    return builder->grammar->needs[rule].depth == SK_UNBOUNDED ? SK_NOTHING : rule;
}

static sk_rule combine(sk_builder *builder, sk_rule first, sk_rule second, bool second_must_match) {
    product self = {.builder = builder,
                    .second_must_match = second_must_match,
                    .automaton = {.grammar = builder->grammar}};
    if (sk_builder_failed(builder))
        return SK_NOTHING;
    sk_state first_start = sk_automaton_start(&self.automaton, first);
    number_pair(&self, (state_pair){first_start, sk_automaton_start(&self.automaton, second)});
    for (uint32_t number = 0; number < self.pairs.count && is_running(&self); number++)
        explore(&self, number);
    sk_rule rule = is_running(&self) ? write_pairs(&self) : SK_NOTHING;
    close_automaton(builder, &self.automaton);
    sk_table_free(&self.pairs);
    free(self.edges);
    free(self.cuts);
    return rule;
}

sk_rule sk_build_intersection(sk_builder *builder, sk_rule first, sk_rule second) {
    sk_rule any = sk_build_any_text(builder, 0);
    if (first == any || first == second)
        return second;
    return second == any ? first : combine(builder, first, second, true);
}

sk_rule sk_build_difference(sk_builder *builder, sk_rule first, sk_rule second) {
    return second == SK_NOTHING ? first : combine(builder, first, second, false);
}

bool sk_rule_matches(sk_builder *builder, sk_rule rule, sk_bytes text) {
    if (!sk_builder_spend(builder, 16))
        return false;
    sk_automaton automaton = {.grammar = builder->grammar};
    sk_state state = sk_automaton_start(&automaton, rule);
    for (size_t i = 0; i < text.size && state != SK_DEAD; i++)
        state = sk_automaton_take_byte(&automaton, state, (uint8_t)text.data[i]);
    bool matches = state != SK_DEAD && automaton.facts[state].may_end;
    close_automaton(builder, &automaton);
    return matches;
}

/* As in a reply, only the steps for each byte are limited. */
saker_status sk_grammar_try_rule(const saker_grammar *grammar, sk_rule rule, sk_bytes text,
                                 bool *matches) {
    sk_automaton automaton = {.grammar = grammar};
    sk_state state = sk_automaton_start(&automaton, rule);
    for (size_t i = 0; i < text.size && state != SK_DEAD; i++) {
        automaton.steps = 0;
        state = sk_automaton_take_byte(&automaton, state, (uint8_t)text.data[i]);
    }
    *matches = state != SK_DEAD && automaton.facts[state].may_end;
    saker_status status = automaton.error.status;
    sk_automaton_free(&automaton);
    return status;
}
