/* What a grammar is made of, and the part of the builder that only this folder uses. Equal rules
 * get equal numbers. */
#ifndef SK_DECODE_GRAMMAR_RULES_H
#define SK_DECODE_GRAMMAR_RULES_H

#include "base/arena.h"
#include "decode/grammar/builder.h"
#include "decode/grammar/charset.h"
#include "decode/grammar/table.h"

enum {
    SK_MAX_RULES = 1000000,
    SK_MAX_BUILD_STEPS = 20000000,
    SK_MAX_VALUE_DEPTH = 100, /* arrays and objects open at once, in a reply */
};

typedef enum sk_rule_kind {
    SK_RULE_NOTHING,
    SK_RULE_EMPTY,
    SK_RULE_BYTES,     /* number `first` of the texts */
    SK_RULE_CHARACTER, /* one of number `first` of the sets */
    SK_RULE_TOKEN,     /* the control token `first` */
    SK_RULE_SEQUENCE,  /* `first`, then `second` */
    SK_RULE_CHOICE,    /* `first` or `second` */
    SK_RULE_REPEAT,    /* `first`, from `least` to `most` times */
    SK_RULE_ANY_ORDER, /* the list of entries `first`, with `second` between them */
    SK_RULE_ENTRY,     /* `first`, from `least` to `most` times; the list goes on with `second` */
    SK_RULE_STRING,    /* `first` in at most `most` characters; with JSON's escapes if `second` */
    SK_RULE_NESTED,    /* `first`, which is an array or an object */
    SK_RULE_FORWARD,   /* `first`, which was defined later */
} sk_rule_kind;

typedef struct sk_rule_shape {
    uint32_t kind, first, second, least, most;
} sk_rule_shape;

/* The least that a rule's texts need; SK_UNBOUNDED if it has none. Matching enters a rule only
 * where that much is left, and so never reaches a dead end. */
typedef struct sk_rule_needs {
    uint32_t length, depth;
} sk_rule_needs;

struct saker_grammar {
    const saker_tokenizer *tokenizer;
    const sk_token_index *index;
    sk_rule root;
    sk_table shapes;      /* of sk_rule_shape, by rule */
    sk_rule_needs *needs; /* by rule */
    size_t needs_capacity;
    sk_table texts;
    sk_table set_ranges;
    sk_charset *sets; /* by their number in set_ranges */
    size_t sets_capacity;
    sk_arena arena;
};

struct sk_builder {
    saker_grammar *grammar;
    saker_error error; /* the first failure */
    size_t steps;
    /* All characters, in runs of one general category; found for the first \p of a pattern. */
    struct sk_category_run {
        sk_range characters;
        int category;
    } * category_runs;
    size_t category_run_count, category_run_capacity;
};

static inline sk_rule_shape sk_shape_of(const saker_grammar *grammar, sk_rule rule) {
    return *(const sk_rule_shape *)sk_table_key(&grammar->shapes, rule);
}

static inline sk_bytes sk_text_of(const saker_grammar *grammar, sk_rule_shape shape) {
    return (sk_bytes){sk_table_key(&grammar->texts, shape.first),
                      grammar->texts.entries[shape.first].size};
}

/* Arithmetic that stops at SK_UNBOUNDED. */
static inline uint32_t sk_saturate(uint64_t number) {
    return number < SK_UNBOUNDED ? (uint32_t)number : SK_UNBOUNDED;
}

static inline bool sk_builder_failed(const sk_builder *builder) {
    return builder->error.status != SAKER_OK;
}

/* Records a failure, unless there is one already. */
#define sk_builder_fail(builder, ...)                                                              \
    (sk_builder_failed(builder) ? (void)0 : sk_error_set(&(builder)->error, __VA_ARGS__))

/* Returns `allocated`, and records a failure if it is false. */
bool sk_builder_allocated(sk_builder *builder, bool allocated);

/* Counts work against the limit. Returns whether building may go on. */
bool sk_builder_spend(sk_builder *builder, size_t steps);

/* The number of the next rule that is new. */
static inline sk_rule sk_next_rule(const sk_builder *builder) {
    return (sk_rule)builder->grammar->shapes.count;
}

/* The length of the shortest text of a rule made of characters. */
static inline uint32_t sk_shortest(const sk_builder *builder, sk_rule rule) {
    return builder->grammar->needs[rule].length;
}

sk_rule sk_build_shape(sk_builder *builder, sk_rule_shape shape);

/* One character of a set. Frees the ranges and leaves them empty. */
sk_rule sk_build_set(sk_builder *builder, sk_ranges *ranges);

/* Limits the length of `content`, which is made of characters and holds no other string. */
sk_rule sk_build_string(sk_builder *builder, sk_rule content, uint32_t most, bool in_json);
sk_rule sk_build_nested(sk_builder *builder, sk_rule rule);

/* A rule to use before it is defined. Those built on it know their needs only once settled. */
sk_rule sk_build_forward(sk_builder *builder);
void sk_define_forward(sk_builder *builder, sk_rule forward, sk_rule definition);

/* Works out the needs of all rules from `first` on. */
void sk_settle(sk_builder *builder, sk_rule first);

#endif
