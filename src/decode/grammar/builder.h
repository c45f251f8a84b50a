/* Composing a grammar from rules. A rule stands for a set of texts, and may be used any number of
 * times. The builder keeps its first failure, after which every call yields SK_NOTHING, so a run of
 * calls needs one check, by sk_builder_finish. All text is UTF-8, and is copied. */
#ifndef SK_DECODE_GRAMMAR_BUILDER_H
#define SK_DECODE_GRAMMAR_BUILDER_H

#include "saker/grammar.h"

#include "base/json.h"

typedef struct sk_builder sk_builder;
typedef uint32_t sk_rule;

enum {
    SK_NOTHING = 0, /* matches no text: drops out of a choice */
    SK_EMPTY = 1,   /* matches the empty text: drops out of a sequence */
};

#define SK_UNBOUNDED UINT32_MAX

enum { SK_LAST_CHARACTER = 0x10ffff, SK_MAX_UNORDERED = 256 };

/* The tokenizer must outlive the builder and its grammar. */
saker_status sk_builder_create(const saker_tokenizer *tokenizer, sk_builder **builder,
                               saker_error *error);

/* Makes the grammar of `root`, or reports the first failure. Frees the builder either way. */
saker_status sk_builder_finish(sk_builder *builder, sk_rule root, saker_grammar **grammar,
                               saker_error *error);
void sk_builder_free(sk_builder *builder); /* to give up without finishing */

/* Reports the first failure so far. */
saker_status sk_builder_status(const sk_builder *builder, saker_error *error);

/* These bytes, in plain tokens. */
sk_rule sk_build_bytes(sk_builder *builder, sk_bytes bytes);
sk_rule sk_build_literal(sk_builder *builder, const char *text);

/* This control token. */
sk_rule sk_build_token(sk_builder *builder, saker_token token);

/* Text as a template would write it: the control tokens that it spells, where the tokenizer has
 * them, and plain bytes for the rest. For example "<tool_call>\n". */
sk_rule sk_build_marker(sk_builder *builder, const char *text);

sk_rule sk_build_sequence(sk_builder *builder, const sk_rule *rules, size_t count);
sk_rule sk_build_choice(sk_builder *builder, const sk_rule *rules, size_t count);
sk_rule sk_build_optional(sk_builder *builder, sk_rule rule);

/* The count is kept while matching, so large bounds cost nothing. `most` may be SK_UNBOUNDED. */
sk_rule sk_build_repeat(sk_builder *builder, sk_rule rule, uint32_t least, uint32_t most);

typedef struct sk_list_entry {
    sk_rule rule;
    bool is_required;
} sk_list_entry;

/* Up to SK_MAX_UNORDERED entries, each once at most, and `other` any number of times, in any order
 * and with `separator` between them. Only that may match the empty text. */
sk_rule sk_build_any_order(sk_builder *builder, const sk_list_entry *entries, size_t count,
                           sk_rule other, sk_rule separator);

#define SK_RULES(...)                                                                              \
    (const sk_rule[]){__VA_ARGS__}, sizeof((sk_rule[]){__VA_ARGS__}) / sizeof(sk_rule)
#define SK_SEQUENCE(builder, ...) sk_build_sequence(builder, SK_RULES(__VA_ARGS__))
#define SK_CHOICE(builder, ...) sk_build_choice(builder, SK_RULES(__VA_ARGS__))

/* What may stand between the parts of JSON: nothing, a space, or a new line with its indent. */
sk_rule sk_build_space(sk_builder *builder);

/* Rules made of characters: one of a range, a given text, and any `least` or more. */
sk_rule sk_build_range(sk_builder *builder, uint32_t low, uint32_t high);
sk_rule sk_build_characters(sk_builder *builder, sk_bytes text);
sk_rule sk_build_any_text(sk_builder *builder, uint32_t least);

/* The texts of the first rule but not of the second. Both are made of characters. */
sk_rule sk_build_difference(sk_builder *builder, sk_rule first, sk_rule second);

/* Any text in plain tokens, even none, that contains none of `count` markers. */
sk_rule sk_build_text_without(sk_builder *builder, const char *const *markers, size_t count);

/* Any text up to and including the first `marker`, be that a control token or spelled out. */
sk_rule sk_build_text_through(sk_builder *builder, const char *marker);

/* Like sk_json_parse, but a schema may also be true or false. */
saker_status sk_schema_parse(sk_bytes text, json_object **schema, saker_error *error);

/* Borrowed for the call. */
typedef struct sk_schema_source {
    json_object *schema; /* an object or a boolean; NULL allows any value */
    json_object *root;   /* what "#" means in a $ref; NULL for `schema` itself */
    const char *path;    /* of `schema`, to start errors with: "tools[0].function.parameters" */
    /* Drop the keywords that cannot be enforced, instead of failing, and take an object's members
     * in any order. */
    bool lenient;
    bool may_be_nothing; /* a schema that allows no value gives SK_NOTHING, and is no failure */
    unsigned ruled_out;  /* SK_TYPE_* that the value must not have, whatever the schema says */
    /* Unless SK_NOTHING, it is made of characters, and holds for each string and key that the model
     * is free to write. */
    sk_rule within;
} sk_schema_source;

/* A JSON value that is valid under the schema, with no white space round it. */
sk_rule sk_build_json(sk_builder *builder, const sk_schema_source *source);

/* A string that is valid under the schema, without quotes or escapes. SK_NOTHING, which is no
 * failure, if the schema allows no string. */
sk_rule sk_build_raw_string(sk_builder *builder, const sk_schema_source *source);

/* Whether `text` is one of a rule's: while building, and in the finished grammar. */
bool sk_rule_matches(sk_builder *builder, sk_rule rule, sk_bytes text);
saker_status sk_grammar_try_rule(const saker_grammar *grammar, sk_rule rule, sk_bytes text,
                                 bool *matches);

#endif
