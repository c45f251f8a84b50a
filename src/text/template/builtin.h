/* Filters, tests, methods and global functions. */
#ifndef SK_TEXT_TEMPLATE_BUILTIN_H
#define SK_TEXT_TEMPLATE_BUILTIN_H

#include "text/template/operators.h"

enum { SK_MAX_PARAMETERS = 4 };

/* Borrowed for the call: copy `positional` to keep it. */
typedef struct sk_arguments {
    sk_list positional;
    sk_dict *keywords; /* NULL if there are none */
} sk_arguments;

typedef struct sk_call {
    sk_value self;                  /* what is filtered or tested, or whose method this is */
    sk_value at[SK_MAX_PARAMETERS]; /* by parameter; absent where one was left out */
    const sk_arguments *all;
    int mode;
} sk_call;

#define SK_VARIADIC NULL

typedef struct sk_builtin {
    const char *name;
    sk_value (*function)(sk_run *run, const sk_call *call); /* NULL if the sandbox forbids it */
    const char *parameters; /* such as "old new count?", where ? marks an optional one */
    int mode;               /* tells apart the built-ins that share a function */
} sk_builtin;

typedef struct sk_method {
    const sk_builtin *builtin;
    sk_value self;
} sk_method;

/* Each table ends with {0}. */
extern const sk_builtin sk_global_functions[], sk_tests[], sk_text_filters[], sk_sequence_filters[],
    sk_string_methods[], sk_letter_methods[], sk_format_methods[], sk_list_methods[],
    sk_dict_methods[], sk_dict_class_methods[], sk_loop_methods[];

/* Each returns NULL for an unknown name. */
const sk_builtin *sk_find_global(const sk_string *name);
const sk_builtin *sk_find_filter(const sk_string *name);
const sk_builtin *sk_find_test(const sk_string *name);
const sk_builtin *sk_find_method(sk_value object, const sk_string *name);
_Noreturn void sk_reject_builtin(sk_run *run, const char *what, const sk_string *name);

sk_value sk_bind_method(sk_run *run, const sk_builtin *builtin, sk_value self);
sk_value sk_builtin_call(sk_run *run, const sk_builtin *builtin, sk_value self,
                         const sk_arguments *arguments);

/* globals.c */
void sk_namespace_set(sk_run *run, sk_dict *attributes, sk_value name, sk_value value);

/* letters.c */
typedef enum sk_letter_case {
    SK_CASE_LOWER,
    SK_CASE_UPPER,
    SK_CASE_CAPITALIZED,
    SK_CASE_TITLE,       /* Python's: a word is a run of letters */
    SK_CASE_JINJA_TITLE, /* a word starts after white space, a hyphen or an opening bracket */
    SK_CASE_SWAPPED,
} sk_letter_case;

const sk_string *sk_change_case(sk_run *run, const sk_string *text, sk_letter_case wanted);
bool sk_has_case(sk_run *run, const sk_string *text, sk_letter_case wanted); /* lower or upper */
size_t sk_count_words(sk_run *run, const sk_string *text);

/* string_methods.c: those that filters share. */
enum { SK_SIDE_LEFT = 1, SK_SIDE_RIGHT = 2, SK_SIDE_BOTH = 3 };
const sk_string *sk_strip(sk_run *run, const sk_string *text, sk_value characters, int sides);
const sk_string *sk_replace(sk_run *run, const sk_string *text, const sk_string *old,
                            const sk_string *replacement, int64_t most);
sk_list *sk_split_lines(sk_run *run, const sk_string *text, bool keep_ends);

/* format.c */
const sk_string *sk_pad(sk_run *run, const sk_string *text, int64_t width, const sk_string *fill,
                        int sides);
const sk_string *sk_format_percent(sk_run *run, const sk_string *format, sk_value values);

#endif
