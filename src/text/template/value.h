/* The values of a template, which behave as Python's do. All but namespaces, generators and loops
 * are immutable once made. */
#ifndef SK_TEXT_TEMPLATE_VALUE_H
#define SK_TEXT_TEMPLATE_VALUE_H

#include "text/template/string.h"

typedef enum sk_kind {
    SK_ABSENT,    /* no value: an argument that was left out, or a look-up that failed */
    SK_UNDEFINED, /* `string` is NULL, or the name that was looked for */
    SK_NONE,
    SK_BOOLEAN, /* `integer` */
    SK_INTEGER, /* `integer` */
    SK_FLOAT,   /* `real` */
    SK_STRING,  /* `string` */
    SK_LIST,    /* these five use `list` */
    SK_TUPLE,
    SK_RANGE,
    SK_VIEW,      /* of a dict: has a length but no subscripts */
    SK_GENERATOR, /* always true, has no length, and is used up by reading */
    SK_DICT,      /* `dict` */
    SK_NAMESPACE, /* `dict` */
    SK_LOOP,      /* `loop` */
    SK_METHOD,    /* `method` */
    SK_MACRO,     /* `macro` */
} sk_kind;

typedef enum sk_variant {
    SK_ORDINARY,
    SK_MARKUP,    /* a string that went through `safe`: `+` escapes its other operand */
    SK_UNSIGNED,  /* an integer of 2^63 or more, from JSON: it prints, but takes no arithmetic */
    SK_FORBIDDEN, /* undefined because the method would change its object */
    SK_KEYS,      /* the three views */
    SK_VALUES,
    SK_ITEMS,
} sk_variant;

typedef struct sk_value {
    sk_kind kind;
    sk_variant variant;
    union {
        int64_t integer;
        double real;
        const sk_string *string;
        struct sk_list *list;
        struct sk_dict *dict;
        struct sk_loop *loop;
        const struct sk_method *method;
        const struct sk_macro *macro;
    };
} sk_value;

#define sk_none() ((sk_value){.kind = SK_NONE})
#define sk_undefined(name) ((sk_value){.kind = SK_UNDEFINED, .string = (name)})
#define sk_boolean(truth) ((sk_value){.kind = SK_BOOLEAN, .integer = (truth) ? 1 : 0})
#define sk_integer(number) ((sk_value){.kind = SK_INTEGER, .integer = (int64_t)(number)})
#define sk_float(number) ((sk_value){.kind = SK_FLOAT, .real = (number)})
#define sk_text(text) ((sk_value){.kind = SK_STRING, .string = (text)})
#define sk_sequence_of(its_kind, items) ((sk_value){.kind = (its_kind), .list = (items)})
#define sk_mapping_of(its_kind, entries) ((sk_value){.kind = (its_kind), .dict = (entries)})

static inline bool sk_is_whole(sk_value value) {
    return value.kind == SK_BOOLEAN || value.kind == SK_INTEGER;
}

static inline bool sk_is_number(sk_value value) {
    return sk_is_whole(value) || value.kind == SK_FLOAT;
}

static inline bool sk_is_indexed(sk_value value) {
    return value.kind == SK_LIST || value.kind == SK_TUPLE || value.kind == SK_RANGE;
}

/* Whether an optional argument was given as anything but None. */
static inline bool sk_is_given(sk_value value) {
    return value.kind != SK_ABSENT && value.kind != SK_NONE;
}

/* value.c: what any value can be asked. */

const char *sk_value_type(sk_value value); /* Python's name for it */
bool sk_value_truth(sk_value value);
bool sk_value_equal(sk_run *run, sk_value left, sk_value right);
bool sk_value_less(sk_run *run, sk_value left, sk_value right);
bool sk_value_contains(sk_run *run, sk_value container, sk_value item);
size_t sk_value_length(sk_run *run, sk_value value);
bool sk_value_is_iterable(sk_value value);
struct sk_list *sk_value_iterate(sk_run *run, sk_value value); /* read-only */

/* Each fails if the value is of another kind. */
_Noreturn void sk_value_reject(sk_run *run, sk_value value, const char *expected);
void sk_value_require_defined(sk_run *run, sk_value value);
int64_t sk_value_integer(sk_run *run, sk_value value);
int64_t sk_value_integer_or(sk_run *run, sk_value value, int64_t if_not_given);
double sk_value_real(sk_run *run, sk_value value);
const sk_string *sk_value_string(sk_run *run, sk_value value);

/* containers.c: lists and dicts. */

typedef struct sk_list {
    sk_value *items; /* [count]; NULL in a range, whose item i is start + i x step */
    size_t count, capacity;
    int64_t start, step;
    size_t *shared_spare; /* NULL, or the room after the longest list that has these items */
} sk_list;

static inline sk_value sk_list_at(const sk_list *list, size_t index) {
    if (list->items)
        return list->items[index];
    return sk_integer((uint64_t)list->start + index * (uint64_t)list->step);
}

sk_list *sk_list_new(sk_run *run);
void sk_list_add(sk_run *run, sk_list *list, sk_value item); /* only to a list being made */
sk_list *sk_list_copy(sk_run *run, const sk_list *list, bool reversed);
sk_value sk_list_pair(sk_run *run, sk_value first, sk_value second); /* a tuple */

/* Growing one list at its end, piece by piece, takes linear time and memory. */
sk_list *sk_list_join(sk_run *run, const sk_list *left, const sk_list *right);

typedef struct sk_dict {
    sk_list keys, values; /* in order of insertion */
    uint32_t *slots;      /* [slot_count]: an index plus one, or 0; NULL while the dict is small */
    size_t slot_count;
} sk_dict;

sk_dict *sk_dict_new(sk_run *run);
sk_value sk_dict_get(sk_run *run, const sk_dict *dict, sk_value key); /* or absent */
void sk_dict_set(sk_run *run, sk_dict *dict, sk_value key, sk_value value);
sk_list *sk_dict_pairs(sk_run *run, const sk_dict *dict);

/* Returns `items` in the stable order of `keys`, which has as many. */
sk_list *sk_list_sorted(sk_run *run, const sk_list *items, const sk_list *keys, bool descending);

/* print.c: values as text. */

const sk_string *sk_value_str(sk_run *run, sk_value value);
void sk_print_str(sk_writer *out, sk_value value);
void sk_print_repr(sk_writer *out, sk_value value);
sk_value sk_value_escape(sk_run *run, sk_value value); /* for HTML, unless it is markup */

typedef struct sk_json_style {
    bool ascii_only, sort_keys;
    const sk_string *indent; /* NULL for one line */
    const sk_string *comma, *colon;
} sk_json_style;

void sk_print_json(sk_writer *out, sk_value value, const sk_json_style *style);

/* numbers.c: numbers to text and back, in any locale. */

void sk_print_float(sk_writer *out, double number); /* the shortest text that reads back */

/* As printf does with the conversion e, f or g. */
void sk_print_float_as(sk_writer *out, double number, char conversion, int precision);

/* Each accepts what Python's int() or float() does, in ASCII. Base 0 reads a prefix. */
bool sk_parse_integer(sk_run *run, const sk_string *text, int base, int64_t *number);
bool sk_parse_float(sk_run *run, const sk_string *text, double *number);
int sk_digit_value(char character); /* 36 for what is no digit in any base */

int64_t sk_truncate(sk_run *run, double number); /* toward zero */

#endif
