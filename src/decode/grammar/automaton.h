/* A grammar as a deterministic automaton, of which only the states that are visited get built.
 *
 * A thread is one way to read the text so far: the rule that takes the next byte, and a stack of
 * frames that says what comes after it. A state is the set of all threads. Stacks and states are
 * numbered, so equal ones are found again. Every thread can still reach the grammar's end. */
#ifndef SK_DECODE_GRAMMAR_AUTOMATON_H
#define SK_DECODE_GRAMMAR_AUTOMATON_H

#include "decode/grammar/rules.h"

enum {
    SK_MAX_THREADS_OF_STATE = 16384,
    SK_MAX_MATCH_STEPS = 2000000, /* since `steps` was last cleared */
};

typedef uint32_t sk_state;
enum { SK_DEAD = 0, SK_ENDED = 1 }; /* no thread; and only the one that has reached the end */

typedef struct sk_thread {
    sk_rule rule;      /* bytes, a character or a token; SK_EMPTY at the grammar's end */
    uint32_t frame;    /* the top of its stack */
    uint32_t progress; /* in the rule: bytes taken, or what sk_spell returned */
    uint32_t length;   /* characters taken in a string of limited length */
} sk_thread;

typedef enum sk_frame_kind {
    SK_FRAME_BOTTOM,
    SK_FRAME_RULE,   /* go on with the rule `item` */
    SK_FRAME_REPEAT, /* of the rule `item`, which has then been round `count` times */
    SK_FRAME_ENTRY, /* of the any-order rule `item`, whose entries in the set `count` are written */
    SK_FRAME_SEPARATOR, /* the same, but another entry must come */
    SK_FRAME_CLOSE,     /* the end of a string, an array or an object */
    SK_FRAME_FORK,      /* go on with the frame `item`, and also with the parent */
} sk_frame_kind;

typedef struct sk_frame {
    uint32_t parent, item, count;
    uint32_t length_needed; /* characters that this stack needs to end its string */
    uint32_t length_limit;  /* of that string; SK_UNBOUNDED for none */
    uint16_t depth;         /* arrays and objects that are open */
    uint8_t kind;
    bool in_json; /* inside a JSON string */
} sk_frame;

/* A thread in a repeated set of characters, such as the inside of a string. */
typedef struct sk_character_run {
    sk_kinds kinds;  /* any text of these kinds may come next, */
    uint32_t room;   /* of up to this many characters; 0 if there is no run */
    uint32_t thread; /* its place in the state */
} sk_character_run;

typedef struct sk_state_facts {
    uint64_t next_bytes[4]; /* no other byte may come next */
    uint64_t alike[2];      /* ASCII bytes that all lead to the same state */
    sk_character_run run;   /* the widest */
    bool may_end, takes_token;
} sk_state_facts;

typedef struct sk_thread_list {
    sk_thread *items;
    size_t count, capacity;
} sk_thread_list;

/* Starts as {.grammar = ...}. After a failure, which `error` keeps, every step gives SK_DEAD. */
typedef struct sk_automaton {
    const saker_grammar *grammar;
    saker_error error;
    size_t steps;
    uint32_t most_needed; /* characters that any thread so far has needed to end a limited string */

    sk_table frames;       /* of sk_frame */
    sk_table entry_sets;   /* a bit for each place in a list of entries */
    sk_table states;       /* of sorted sk_thread */
    sk_state_facts *facts; /* by state */
    size_t facts_capacity;

    /* Scratch for making a state. */
    sk_thread_list found;   /* its threads */
    sk_thread_list pending; /* a rule to enter, or SK_EMPTY to return to the frame */
    sk_thread_list calls;   /* arrays and objects to enter */
    sk_table visited;
} sk_automaton;

/* Must come before any other call, and gives SK_DEAD or a state with facts. */
sk_state sk_automaton_start(sk_automaton *automaton, sk_rule rule);
void sk_automaton_free(sk_automaton *automaton); /* leaves it as it started */
size_t sk_automaton_memory(const sk_automaton *automaton);

sk_state sk_automaton_take_byte(sk_automaton *automaton, sk_state state, uint8_t byte);
sk_state sk_automaton_take_token(sk_automaton *automaton, sk_state state, saker_token token);

/* For rules that are made of characters. */
sk_state sk_automaton_take_character(sk_automaton *automaton, sk_state state, uint32_t character);

/* Whether nothing but the state's run can take a character of its kinds, now or when it ends. */
bool sk_automaton_run_is_alone(sk_automaton *automaton, sk_state state);

/* The state that differs only in having counted fewer characters. The two agree on all texts of up
 * to `*slack` characters, less `most_needed` as it stands once those texts have been tried. */
sk_state sk_automaton_forget_counts(sk_automaton *automaton, sk_state state, uint32_t *slack);

/* Borrowed until the next state is made. */
static inline const sk_thread *sk_threads_of(const sk_automaton *automaton, sk_state state,
                                             size_t *count) {
    *count = automaton->states.entries[state].size / sizeof(sk_thread);
    return sk_table_key(&automaton->states, state);
}

static inline sk_frame sk_frame_of(const sk_automaton *automaton, uint32_t frame) {
    return *(const sk_frame *)sk_table_key(&automaton->frames, frame);
}

/* Works out the facts of a state; see state_facts.c. */
sk_state_facts sk_find_facts(const sk_automaton *automaton, sk_state state);

/* The characters that a thread may take one after another; 0 unless it is a repeat's whole body. */
uint32_t sk_room_of(const sk_automaton *automaton, sk_thread thread);

/* Adds to `bytes`, [4], those that a thread might take next. */
void sk_add_next_bytes(const sk_automaton *automaton, sk_thread thread, uint64_t *bytes);

#endif
