/* What is worked out once about each state, so that masks need few steps. */
#include "decode/grammar/automaton.h"

#include "base/bits.h"
#include "base/number.h"
#include "decode/grammar/spelling.h"

void sk_add_next_bytes(const sk_automaton *automaton, sk_thread thread, uint64_t *bytes) {
    const saker_grammar *grammar = automaton->grammar;
    sk_rule_shape shape = sk_shape_of(grammar, thread.rule);
    if (shape.kind == SK_RULE_BYTES)
        sk_bit_set(bytes, (uint8_t)sk_text_of(grammar, shape).data[thread.progress]);
    else if (shape.kind == SK_RULE_CHARACTER)
        sk_spell_next_bytes(grammar->sets + shape.first,
                            sk_frame_of(automaton, thread.frame).in_json, thread.progress, bytes);
}

uint32_t sk_room_of(const sk_automaton *automaton, sk_thread thread) {
    sk_frame frame = sk_frame_of(automaton, thread.frame);
    if (frame.kind != SK_FRAME_REPEAT)
        return 0;
    sk_rule_shape repeat = sk_shape_of(automaton->grammar, frame.item);
    if (repeat.first != thread.rule)
        return 0;
    uint32_t rounds = repeat.most == SK_UNBOUNDED ? SK_UNBOUNDED : repeat.most - frame.count + 1;
    uint32_t length =
        frame.length_limit - thread.length - sk_frame_of(automaton, frame.parent).length_needed;
    return SK_MIN(rounds, length);
}

static int width_of(sk_kinds kinds) {
    return __builtin_popcountll(kinds.bits[0]) + __builtin_popcountll(kinds.bits[1]);
}

static bool is_wider(sk_character_run run, sk_character_run other) {
    int width = width_of(run.kinds), other_width = width_of(other.kinds);
    return run.room && (width > other_width || (width == other_width && run.room > other.room));
}

/* Narrows `alike` to bytes that `taken` has all or none of, whichever leaves more. */
static void split_alike(sk_kinds *alike, sk_kinds taken) {
    sk_kinds inside = {{alike->bits[0] & taken.bits[0], alike->bits[1] & taken.bits[1]}};
    sk_kinds outside = {{alike->bits[0] & ~taken.bits[0], alike->bits[1] & ~taken.bits[1]}};
    *alike = width_of(inside) >= width_of(outside) ? inside : outside;
}

sk_state_facts sk_find_facts(const sk_automaton *automaton, sk_state state) {
    const saker_grammar *grammar = automaton->grammar;
    sk_state_facts facts = {0};
    sk_kinds alike = {{UINT64_MAX, UINT64_MAX}};
    sk_bit_clear(alike.bits, '\\');
    size_t count;
    const sk_thread *threads = sk_threads_of(automaton, state, &count);
    for (uint32_t i = 0; i < count; i++) {
        sk_rule_shape shape = sk_shape_of(grammar, threads[i].rule);
        uint64_t bytes[4] = {0};
        sk_add_next_bytes(automaton, threads[i], bytes);
        for (size_t word = 0; word < SK_COUNT(bytes); word++)
            facts.next_bytes[word] |= bytes[word];
        facts.may_end |= shape.kind == SK_RULE_EMPTY;
        facts.takes_token |= shape.kind == SK_RULE_TOKEN;
        split_alike(&alike, (sk_kinds){{bytes[0], bytes[1]}});
        if (shape.kind != SK_RULE_CHARACTER)
            continue;
        if (threads[i].progress != SK_BETWEEN_CHARACTERS) {
            alike = (sk_kinds){0};
            continue;
        }
        bool in_json = sk_frame_of(automaton, threads[i].frame).in_json;
        sk_character_run run = {sk_spell_plain_kinds(grammar->sets + shape.first, in_json),
                                sk_room_of(automaton, threads[i]), i};
        if (is_wider(run, facts.run))
            facts.run = run;
    }
    facts.alike[0] = alike.bits[0];
    facts.alike[1] = alike.bits[1];
    return facts;
}
