/* Compiling JSON Schema. A value must satisfy a list of parts at once: its own schema, and those
 * that $ref, allOf and the chosen branches of anyOf and oneOf add. So no schema is ever merged or
 * copied, and each type's rule is made from all the parts together. */
#ifndef SK_DECODE_GRAMMAR_SCHEMA_COMPILER_H
#define SK_DECODE_GRAMMAR_SCHEMA_COMPILER_H

#include "decode/grammar/rules.h"
#include "text/schema/types.h"

enum { SK_MAX_SCHEMA_DEPTH = 256 };

typedef enum sk_keyword {
    SK_REF,
    SK_ALL_OF,
    SK_ANY_OF,
    SK_ONE_OF,
    SK_NOT,
    SK_TYPE,
    SK_ENUM,
    SK_CONST,
    SK_MINIMUM,
    SK_MAXIMUM,
    SK_EXCLUSIVE_MINIMUM,
    SK_EXCLUSIVE_MAXIMUM,
    SK_MULTIPLE_OF,
    SK_MIN_LENGTH,
    SK_MAX_LENGTH,
    SK_PATTERN,
    SK_FORMAT,
    SK_PREFIX_ITEMS,
    SK_ITEMS,
    SK_ADDITIONAL_ITEMS,
    SK_MIN_ITEMS,
    SK_MAX_ITEMS,
    SK_UNIQUE_ITEMS,
    SK_PROPERTIES,
    SK_PATTERN_PROPERTIES,
    SK_ADDITIONAL_PROPERTIES,
    SK_PROPERTY_NAMES,
    SK_REQUIRED,
    SK_DISCRIMINATOR,
    SK_MIN_PROPERTIES,
    SK_MAX_PROPERTIES,
    SK_KEYWORD_COUNT,
} sk_keyword;

#define SK_KEYWORD_BIT(keyword) ((uint64_t)1 << (keyword))
#define SK_LISTING_KEYWORDS (SK_KEYWORD_BIT(SK_ENUM) | SK_KEYWORD_BIT(SK_CONST))

/* One schema, read and checked once. */
typedef struct sk_schema {
    const char *path;  /* "#/properties/name" */
    json_object *base; /* what "#" means inside it */
    unsigned types;    /* that `type` and `not` leave */
    uint64_t keywords; /* one bit for each that it has */
    json_object *values[SK_KEYWORD_COUNT];
} sk_schema;

typedef struct sk_part {
    const sk_schema *schema;
    uint64_t open; /* its keywords, less those that have been turned into further parts */
    size_t origin; /* the part that added it, plus one; or zero */
} sk_part;

/* Starts as {0}, which allows any value. Lives in the compiler's arena. */
typedef struct sk_parts {
    sk_part *items;
    size_t count, capacity;
} sk_parts;

#define SK_EACH_PART(part, parts)                                                                  \
    for (const sk_part *(part) = (parts)->items;                                                   \
         (part) && (part) < (parts)->items + (parts)->count; (part)++)

typedef struct sk_compiler {
    sk_builder *builder;
    const sk_schema_source *source;
    sk_arena arena;
    sk_table addresses;        /* of the JSON of each schema that was read */
    const sk_schema **schemas; /* by their number in `addresses` */
    size_t schemas_capacity;
    sk_table compiled;    /* of lists of parts; see value.c */
    sk_table patterns;    /* the value is the rule */
    sk_rule within;       /* of the source, or else any text */
    const char *dead_end; /* the path of a required member that was just found to allow no value */
    int depth;
    bool is_too_deep, failure_has_path;
} sk_compiler;

/* report.c */

/* Returns `count` zeroed elements from the arena, or NULL with the failure recorded. */
void *sk_compiler_alloc(sk_compiler *compiler, size_t count, size_t size);

/* Goes one level down, or fails. Undo a success with `compiler->depth--`. */
bool sk_descend(sk_compiler *compiler);

/* `path`, a slash and `segment`, escaped as in a JSON pointer. */
const char *sk_path_below(sk_compiler *compiler, const char *path, const char *segment);

/* Fails with the keyword's path. A lenient compiler does nothing, and goes on without it. */
void sk_refuse(sk_compiler *compiler, const sk_schema *schema, const char *keyword,
               saker_status status, const char *format, ...) SK_PRINTF(5);

/* Follows a step for a keyword, and returns whether it worked. If not, that is a refusal. */
bool sk_worked(sk_compiler *compiler, const sk_schema *schema, sk_keyword keyword);

/* keywords.c */

const char *sk_keyword_name(sk_keyword keyword);

/* The keywords that say something about values of one type, apart from type, enum and const. */
uint64_t sk_keywords_for(unsigned type);

/* Steps through the names that a schema requires; NULL after the last. OpenAPI's discriminator is
 * always written, though a validator may not ask for it. */
const char *sk_required_name(const sk_schema *schema, size_t index, bool with_discriminator);

/* Fills in a schema whose path is set. */
void sk_read_keywords(sk_compiler *compiler, json_object *json, sk_schema *schema);

/* parts.c */

/* Adds a schema that has the given path, with all that its $ref and allOf bring. */
void sk_add_root(sk_compiler *compiler, sk_parts *parts, json_object *json, const char *path);

/* The same for the value of a keyword; for a member of that; and for an element of that. Each does
 * nothing if there is none. */
void sk_add_value(sk_compiler *compiler, sk_parts *parts, const sk_part *from, sk_keyword keyword);
bool sk_add_member(sk_compiler *compiler, sk_parts *parts, const sk_part *from, sk_keyword keyword,
                   const char *name);
void sk_add_element(sk_compiler *compiler, sk_parts *parts, const sk_part *from, sk_keyword keyword,
                    size_t index);

/* An anyOf or oneOf whose branch is not chosen yet. */
typedef struct sk_fork {
    size_t part, branch_count;
    sk_keyword keyword;
} sk_fork;

bool sk_find_fork(const sk_parts *parts, sk_fork *fork);
sk_parts sk_take_branch(sk_compiler *compiler, const sk_parts *parts, sk_fork fork, size_t branch);

unsigned sk_types_of(const sk_parts *parts);
const sk_part *sk_first_with(const sk_parts *parts, uint64_t keywords); /* or NULL */

/* The tightest of a pair of keywords such as minLength and maxLength. */
typedef struct sk_counts {
    uint32_t least, most;
} sk_counts;

sk_counts sk_counts_of(const sk_parts *parts, sk_keyword least, sk_keyword most);

/* reference.c */

/* Follows a schema's $ref, and moves `*base` to that of the target. NULL after a refusal. */
json_object *sk_resolve(sk_compiler *compiler, const sk_schema *schema, json_object **base);

/* `json` if it has an $id of its own, else `outer`. */
json_object *sk_base_inside(json_object *json, json_object *outer);

/* exclusive.c: refuses a oneOf unless no value can satisfy two of its branches. */
void sk_check_exclusive(sk_compiler *compiler, const sk_parts *parts, sk_fork fork);

/* list.c */

typedef struct sk_entry_list {
    const char *opening, *closing;
    sk_list_entry *entries; /* [count] */
    size_t count;
    sk_rule other; /* may follow the entries any number of times */
    sk_counts counts;
} sk_entry_list;

sk_rule sk_compile_list(sk_compiler *compiler, const sk_entry_list *list);

/* A comma, and the space after it. */
sk_rule sk_build_comma(sk_builder *builder);

/* literals.c */

/* The values of an enum, or the one of a const. */
typedef struct sk_values {
    json_object *json;
    bool is_const;
    size_t count;
} sk_values;

/* Steps through those of a list of parts. `*cursor` starts as zero. */
bool sk_next_values(const sk_parts *parts, size_t *cursor, sk_values *values);
json_object *sk_value_at(sk_values values, size_t index);

/* Appends JSON text. Returns false if the value holds a number that is not exact. */
bool sk_write_value(json_object *value, sk_buffer *text);

/* How a string is to be written. */
typedef struct sk_text_form {
    sk_rule within; /* made of characters; the string must also be one of these */
    bool in_json;   /* with quotes and escapes */
    bool ignores_format;
} sk_text_form;

/* The listed values that satisfy all parts. With a form, only the strings among them. */
sk_rule sk_compile_listed(sk_compiler *compiler, const sk_parts *parts, const sk_text_form *form);

/* Gives a list one entry for each of those values. False unless the parts have no fork and list
 * their values, none of which is an array or an object. */
bool sk_list_values(sk_compiler *compiler, const sk_parts *parts, sk_entry_list *list);

/* value.c */

sk_rule sk_compile_value(sk_compiler *compiler, const sk_parts *parts);
sk_rule sk_compile_text(sk_compiler *compiler, const sk_parts *parts, sk_text_form form);

/* The rest take parts without a fork, and look only at the keywords for their type. */

sk_rule sk_compile_types(sk_compiler *compiler, const sk_parts *parts, unsigned types);
sk_rule sk_compile_number(sk_compiler *compiler, const sk_parts *parts, bool only_whole);
sk_rule sk_compile_string(sk_compiler *compiler, const sk_parts *parts, sk_text_form form);
sk_rule sk_compile_array(sk_compiler *compiler, const sk_parts *parts);
sk_rule sk_compile_object(sk_compiler *compiler, const sk_parts *parts);

/* The rule of a pattern, which is compiled only once. */
sk_rule sk_compile_pattern(sk_compiler *compiler, sk_bytes pattern);

/* members.c */

/* What the keys of an object must satisfy; and what the value of one of its members must. */
sk_parts sk_parts_of_names(sk_compiler *compiler, const sk_parts *parts);
sk_parts sk_parts_of_member(sk_compiler *compiler, const sk_parts *parts, const char *name);

/* The members of an object that are not declared, each with its key and its value. */
sk_rule sk_compile_other_member(sk_compiler *compiler, const sk_parts *parts,
                                const sk_table *declared);

/* A key that is written already, the colon, and a value. */
sk_rule sk_build_key_and_value(sk_builder *builder, sk_rule key, sk_rule value);

#endif
