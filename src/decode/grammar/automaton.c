#include "decode/grammar/automaton.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/number.h"
#include "decode/grammar/spelling.h"

static bool failed(const sk_automaton *self) {
    return self->error.status != SAKER_OK;
}

static bool allocated(sk_automaton *self, bool succeeded) {
    if (!succeeded)
        (void)sk_fail_memory(&self->error);
    return succeeded;
}

static void add(sk_automaton *self, sk_thread_list *list, sk_thread thread) {
    if (list->count < list->capacity ||
        allocated(self, SK_RESERVE(list->items, list->capacity, list->count + 1)))
        list->items[list->count++] = thread;
}

static void enter(sk_automaton *self, sk_rule rule, uint32_t frame, uint32_t length) {
    add(self, &self->pending, (sk_thread){.rule = rule, .frame = frame, .length = length});
}

static uint32_t number_frame(sk_automaton *self, sk_frame frame) {
    uint32_t number;
    allocated(self, sk_table_add(&self->frames, &frame, sizeof frame, &number));
    return number;
}

/* A frame that inherits its surroundings from `parent`, and needs `length` more characters. */
static sk_frame frame_above(const sk_automaton *self, uint32_t parent, sk_frame_kind kind,
                            uint32_t item, uint64_t length) {
    sk_frame frame = sk_frame_of(self, parent);
    frame.parent = parent;
    frame.kind = (uint8_t)kind;
    frame.item = item;
    frame.count = 0;
    if (frame.length_limit != SK_UNBOUNDED)
        frame.length_needed = sk_saturate(frame.length_needed + length);
    return frame;
}

/* Paths meet again at choices and repeats, which are followed only once. */
static bool is_first_visit(sk_automaton *self, sk_thread at) {
    uint32_t number;
    sk_table_result result = sk_table_add(&self->visited, &at, sizeof at, &number);
    return allocated(self, result) && result == SK_TABLE_ADDED;
}

/* `at` has the repeat as its rule, and the rounds done as its progress. */
static void go_round(sk_automaton *self, sk_thread at) {
    sk_rule_shape repeat = sk_shape_of(self->grammar, at.rule);
    uint32_t body_length = self->grammar->needs[repeat.first].length;
    if (body_length == 0 && !is_first_visit(self, at))
        return;
    if (at.progress >= repeat.least)
        enter(self, SK_EMPTY, at.frame, at.length);
    if (at.progress == repeat.most && repeat.most != SK_UNBOUNDED)
        return;
    /* Without a most, rounds beyond the least are all alike. */
    uint32_t count = at.progress + (repeat.most != SK_UNBOUNDED || at.progress < repeat.least);
    uint64_t rounds_needed = repeat.least - SK_MIN(count, repeat.least);
    sk_frame frame =
        frame_above(self, at.frame, SK_FRAME_REPEAT, at.rule, rounds_needed * body_length);
    frame.count = count;
    enter(self, repeat.first, number_frame(self, frame), at.length);
}

static bool fits(sk_automaton *self, sk_thread at) {
    sk_frame frame = sk_frame_of(self, at.frame);
    sk_rule_needs needs = self->grammar->needs[at.rule];
    if ((uint64_t)frame.depth + needs.depth > SK_MAX_VALUE_DEPTH)
        return false;
    if (frame.length_limit == SK_UNBOUNDED)
        return true;
    uint64_t needed = (uint64_t)needs.length + frame.length_needed;
    if (at.length + needed > frame.length_limit)
        return false;
    self->most_needed = SK_MAX(self->most_needed, (uint32_t)needed);
    return true;
}

typedef struct entry_set {
    uint64_t bits[SK_MAX_UNORDERED / 64 + 1]; /* the last place is for the entry that may repeat */
} entry_set;

static entry_set entry_set_of(const sk_automaton *self, uint32_t number) {
    entry_set set;
    memcpy(&set, sk_table_key(&self->entry_sets, number), sizeof set);
    return set;
}

static uint32_t number_entry_set(sk_automaton *self, entry_set set) {
    uint32_t number;
    allocated(self, sk_table_add(&self->entry_sets, &set, sizeof set, &number));
    return number;
}

/* Enters each entry that is not written yet. */
static void enter_entries(sk_automaton *self, sk_frame frame) {
    entry_set written = entry_set_of(self, frame.count);
    frame.kind = SK_FRAME_ENTRY;
    sk_rule list = sk_shape_of(self->grammar, frame.item).first;
    for (size_t place = 0; list != SK_EMPTY; place++, self->steps++) {
        sk_rule_shape entry = sk_shape_of(self->grammar, list);
        list = entry.second;
        if (sk_bit_get(written.bits, place))
            continue;
        entry_set next = written;
        if (entry.most == 1)
            sk_bit_set(next.bits, place);
        frame.count = number_entry_set(self, next);
        enter(self, entry.first, number_frame(self, frame), 0);
    }
}

/* Leaves the list if no required entry is missing, and enters `separator` if any can follow. */
static void end_entry(sk_automaton *self, sk_frame frame, sk_rule separator) {
    entry_set written = entry_set_of(self, frame.count);
    bool may_end = true, may_go_on = false;
    sk_rule list = sk_shape_of(self->grammar, frame.item).first;
    for (size_t place = 0; list != SK_EMPTY; place++, self->steps++) {
        sk_rule_shape entry = sk_shape_of(self->grammar, list);
        list = entry.second;
        if (sk_bit_get(written.bits, place))
            continue;
        may_end &= !entry.least;
        may_go_on |= fits(self, (sk_thread){.rule = entry.first, .frame = frame.parent});
    }
    frame.kind = SK_FRAME_SEPARATOR;
    if (may_end)
        enter(self, SK_EMPTY, frame.parent, 0);
    if (may_go_on)
        enter(self, separator, number_frame(self, frame), 0);
}

static void return_to_frame(sk_automaton *self, sk_thread at) {
    sk_frame frame = sk_frame_of(self, at.frame);
    switch ((sk_frame_kind)frame.kind) {
    case SK_FRAME_BOTTOM: add(self, &self->found, at); break;
    case SK_FRAME_RULE: enter(self, frame.item, frame.parent, at.length); break;
    case SK_FRAME_REPEAT:
        go_round(self, (sk_thread){frame.item, frame.parent, frame.count, at.length});
        break;
    case SK_FRAME_ENTRY:
        end_entry(self, frame, sk_shape_of(self->grammar, frame.item).second);
        break;
    case SK_FRAME_SEPARATOR: enter_entries(self, frame); break;
    case SK_FRAME_CLOSE: enter(self, SK_EMPTY, frame.parent, 0); break;
    case SK_FRAME_FORK:
        enter(self, SK_EMPTY, frame.item, 0);
        enter(self, SK_EMPTY, frame.parent, 0);
        break;
    }
}

static void follow(sk_automaton *self, sk_thread at) {
    sk_rule_shape shape = sk_shape_of(self->grammar, at.rule);
    sk_frame frame;
    switch ((sk_rule_kind)shape.kind) {
    case SK_RULE_EMPTY: return_to_frame(self, at); break;
    case SK_RULE_SEQUENCE:
        frame = frame_above(self, at.frame, SK_FRAME_RULE, shape.second,
                            self->grammar->needs[shape.second].length);
        enter(self, shape.first, number_frame(self, frame), at.length);
        break;
    case SK_RULE_CHOICE:
        if (is_first_visit(self, at)) {
            enter(self, shape.first, at.frame, at.length);
            enter(self, shape.second, at.frame, at.length);
        }
        break;
    case SK_RULE_REPEAT: go_round(self, at); break;
    case SK_RULE_ANY_ORDER:
        frame = frame_above(self, at.frame, SK_FRAME_ENTRY, at.rule, 0);
        frame.count = number_entry_set(self, (entry_set){0});
        if (!failed(self))
            end_entry(self, frame, SK_EMPTY);
        break;
    case SK_RULE_STRING:
        frame = frame_above(self, at.frame, SK_FRAME_CLOSE, 0, 0);
        frame.length_limit = shape.most;
        frame.in_json = shape.second;
        enter(self, shape.first, number_frame(self, frame), 0);
        break;
    case SK_RULE_NESTED: add(self, &self->calls, at); break;
    case SK_RULE_FORWARD: enter(self, shape.first, at.frame, at.length); break;
    default: add(self, &self->found, at); break;
    }
}

static int compare_threads(const void *left, const void *right) {
    const sk_thread *a = left, *b = right;
    return a->rule != b->rule ? (a->rule < b->rule ? -1 : 1) : memcmp(a, b, sizeof *a);
}

static void sort_unique(sk_thread_list *list) {
    if (list->count < 2)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_threads);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++)
        if (compare_threads(list->items + kept - 1, list->items + i) != 0)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

/* Threads that open the same array or object share one stack until it closes. Otherwise choices
 * that start alike would multiply at each level of a recursive schema. */
static void enter_calls(sk_automaton *self) {
    sort_unique(&self->calls);
    const sk_thread *call = self->calls.items, *end = call + self->calls.count;
    while (call < end) {
        sk_rule rule = call->rule;
        uint32_t stack = call->frame;
        uint16_t depth = sk_frame_of(self, stack).depth;
        for (call++;
             call < end && call->rule == rule && sk_frame_of(self, call->frame).depth == depth;
             call++)
            stack = number_frame(self, frame_above(self, stack, SK_FRAME_FORK, call->frame, 0));
        sk_frame frame = frame_above(self, stack, SK_FRAME_CLOSE, 0, 0);
        frame.depth++;
        enter(self, sk_shape_of(self->grammar, rule).first, number_frame(self, frame), 0);
    }
    self->calls.count = 0;
}

static sk_state number_state(sk_automaton *self, const sk_thread *threads, size_t count) {
    sk_state state;
    if (!allocated(self, SK_RESERVE(self->facts, self->facts_capacity, self->states.count + 1)))
        return SK_DEAD;
    sk_table_result result = sk_table_add(&self->states, threads, count * sizeof *threads, &state);
    if (allocated(self, result) && result == SK_TABLE_ADDED)
        self->facts[state] = sk_find_facts(self, state);
    return state;
}

/* Follows all that is pending as far as it goes without text, and makes a state of the result. */
static sk_state make_state(sk_automaton *self) {
    while (self->pending.count && !failed(self) && self->steps <= SK_MAX_MATCH_STEPS) {
        sk_thread at = self->pending.items[--self->pending.count];
        self->steps++;
        if (fits(self, at))
            follow(self, at);
        if (!self->pending.count && self->calls.count)
            enter_calls(self);
    }
    sk_table_clear(&self->visited);
    sort_unique(&self->found);
    size_t count = self->found.count;
    self->found.count = self->pending.count = self->calls.count = 0;
    if (count > SK_MAX_THREADS_OF_STATE || self->steps > SK_MAX_MATCH_STEPS)
        sk_error_set(&self->error, SAKER_ERROR_LIMIT,
                     "the grammar is too ambiguous: matching is limited to %d readings of a text "
                     "and %d steps at a time",
                     SK_MAX_THREADS_OF_STATE, SK_MAX_MATCH_STEPS);
    return count && !failed(self) ? number_state(self, self->found.items, count) : SK_DEAD;
}

sk_state sk_automaton_start(sk_automaton *automaton, sk_rule rule) {
    uint32_t bottom = number_frame(automaton, (sk_frame){.length_limit = SK_UNBOUNDED});
    number_state(automaton, NULL, 0);
    if (!failed(automaton))
        number_state(automaton, &(sk_thread){.rule = SK_EMPTY, .frame = bottom}, 1);
    enter(automaton, rule, bottom, 0);
    return make_state(automaton);
}

void sk_automaton_free(sk_automaton *automaton) {
    sk_table_free(&automaton->frames);
    sk_table_free(&automaton->entry_sets);
    sk_table_free(&automaton->states);
    sk_table_free(&automaton->visited);
    free(automaton->facts);
    free(automaton->found.items);
    free(automaton->pending.items);
    free(automaton->calls.items);
    *automaton = (sk_automaton){.grammar = automaton->grammar};
}

size_t sk_automaton_memory(const sk_automaton *automaton) {
    return sk_table_memory(&automaton->frames) + sk_table_memory(&automaton->entry_sets) +
           sk_table_memory(&automaton->states) +
           automaton->facts_capacity * sizeof *automaton->facts;
}

static void finish_rule(sk_automaton *self, sk_thread thread) {
    bool counts = sk_frame_of(self, thread.frame).length_limit != SK_UNBOUNDED;
    enter(self, SK_EMPTY, thread.frame, thread.length + counts);
}

static void offer_byte(sk_automaton *self, sk_thread thread, uint32_t byte) {
    sk_rule_shape shape = sk_shape_of(self->grammar, thread.rule);
    if (shape.kind == SK_RULE_BYTES) {
        sk_bytes text = sk_text_of(self->grammar, shape);
        if ((uint8_t)text.data[thread.progress] != byte)
            return;
        thread.progress = thread.progress + 1 < text.size ? thread.progress + 1 : 0;
    } else if (shape.kind == SK_RULE_CHARACTER) {
        thread.progress =
            sk_spell(self->grammar->sets + shape.first, sk_frame_of(self, thread.frame).in_json,
                     thread.progress, (uint8_t)byte);
        if (thread.progress == SK_MISSPELLED)
            return;
    } else {
        return;
    }
    if (thread.progress)
        add(self, &self->found, thread);
    else
        finish_rule(self, thread);
}

static void offer_token(sk_automaton *self, sk_thread thread, uint32_t token) {
    sk_rule_shape shape = sk_shape_of(self->grammar, thread.rule);
    if (shape.kind == SK_RULE_TOKEN && shape.first == token)
        finish_rule(self, thread);
}

static void offer_character(sk_automaton *self, sk_thread thread, uint32_t character) {
    sk_rule_shape shape = sk_shape_of(self->grammar, thread.rule);
    if (shape.kind == SK_RULE_CHARACTER &&
        sk_charset_has_any(self->grammar->sets + shape.first, character, character))
        finish_rule(self, thread);
}

static sk_state take(sk_automaton *self, sk_state state, uint32_t symbol,
                     void (*offer)(sk_automaton *, sk_thread, uint32_t)) {
    if (failed(self))
        return SK_DEAD;
    size_t count;
    const sk_thread *threads = sk_threads_of(self, state, &count);
    self->steps += 1 + count / 8;
    for (size_t i = 0; i < count; i++)
        offer(self, threads[i], symbol);
    return make_state(self);
}

sk_state sk_automaton_take_byte(sk_automaton *automaton, sk_state state, uint8_t byte) {
    return take(automaton, state, byte, offer_byte);
}

sk_state sk_automaton_take_token(sk_automaton *automaton, sk_state state, saker_token token) {
    return take(automaton, state, (uint32_t)token, offer_token);
}

sk_state sk_automaton_take_character(sk_automaton *automaton, sk_state state, uint32_t character) {
    return take(automaton, state, character, offer_character);
}

bool sk_automaton_run_is_alone(sk_automaton *automaton, sk_state state) {
    sk_character_run run = automaton->facts[state].run;
    size_t count;
    const sk_thread *threads = sk_threads_of(automaton, state, &count);
    uint64_t others[4] = {0};
    for (size_t i = 0; i < count; i++)
        if (i != run.thread)
            sk_add_next_bytes(automaton, threads[i], others);
    sk_thread thread = threads[run.thread];
    enter(automaton, SK_EMPTY, sk_frame_of(automaton, thread.frame).parent, thread.length);
    sk_state after = make_state(automaton);
    for (size_t i = 0; i < SK_COUNT(others); i++)
        others[i] |= automaton->facts[after].next_bytes[i];
    return !(others[0] & run.kinds.bits[0]) && !(others[1] & run.kinds.bits[1]) && !others[3];
}

sk_state sk_automaton_forget_counts(sk_automaton *automaton, sk_state state, uint32_t *slack) {
    size_t count;
    const sk_thread *threads = sk_threads_of(automaton, state, &count);
    *slack = SK_UNBOUNDED;
    for (size_t i = 0; i < count; i++) {
        sk_thread thread = threads[i];
        sk_frame frame = sk_frame_of(automaton, thread.frame);
        uint32_t room = sk_room_of(automaton, thread);
        if (thread.length)
            *slack = SK_MIN(*slack, frame.length_limit - thread.length);
        thread.length = 0;
        uint32_t fewest = room ? SK_MAX(sk_shape_of(automaton->grammar, frame.item).least, 1) : 0;
        if (room && frame.count > fewest) {
            *slack = SK_MIN(*slack, room);
            frame.count = fewest;
            thread.frame = number_frame(automaton, frame);
        }
        add(automaton, &automaton->found, thread);
    }
    return make_state(automaton);
}
