/* The tree that a template is parsed into. */
#ifndef SK_TEXT_TEMPLATE_SYNTAX_H
#define SK_TEXT_TEMPLATE_SYNTAX_H

#include "text/template/operators.h"

/* Each comment shows where the node's fields come from. */
typedef enum sk_node_kind {
    SK_NODE_CONSTANT,    /* value */
    SK_NODE_NAME,        /* name, which `builtin` stands behind if it is a global function */
    SK_NODE_LIST,        /* [items] */
    SK_NODE_TUPLE,       /* (items) */
    SK_NODE_DICT,        /* {items}, each a PAIR */
    SK_NODE_PAIR,        /* left: right */
    SK_NODE_ATTRIBUTE,   /* left.name */
    SK_NODE_ITEM,        /* left[right] */
    SK_NODE_SLICE,       /* left[items], three of them */
    SK_NODE_CALL,        /* left(items) */
    SK_NODE_FILTER,      /* left | name(items); `builtin` is NULL if the name is unknown */
    SK_NODE_TEST,        /* left is name(items); likewise */
    SK_NODE_KEYWORD,     /* name=right, among arguments; a parameter may lack `right` */
    SK_NODE_SPREAD,      /* *right, or **right if `flag`, among arguments */
    SK_NODE_SIGN,        /* +right, or -right if `flag` */
    SK_NODE_NOT,         /* not right */
    SK_NODE_AND,         /* left and right */
    SK_NODE_OR,          /* left or right */
    SK_NODE_BINARY,      /* left operation right */
    SK_NODE_COMPARE,     /* left items, each a BINARY without `left` */
    SK_NODE_CONDITIONAL, /* left if condition else right */
    SK_NODE_CAPTURE,     /* the text that `body` writes */

    SK_NODE_PRINT,  /* {{ right }}; also plain text and filter blocks */
    SK_NODE_IF,     /* if condition, body, else otherwise; an elif is the IF in `right` */
    SK_NODE_FOR,    /* for left in right if condition, body, else otherwise; recursive if `flag` */
    SK_NODE_SET,    /* set left = right */
    SK_NODE_WITH,   /* with items, each a SET, body; also a generation block */
    SK_NODE_MACRO,  /* macro name(items), body */
    SK_NODE_CALLER, /* call(items) right, body */
    SK_NODE_BREAK,
    SK_NODE_CONTINUE,
} sk_node_kind;

/* The special variables that a macro's body reads, which decide what it may be passed. */
enum { SK_READS_VARARGS = 1, SK_READS_KWARGS = 2, SK_READS_CALLER = 4 };

typedef struct sk_node {
    sk_node_kind kind;
    int line;
    sk_operator operation;
    unsigned reads; /* of a MACRO or CALLER */
    bool flag;
    sk_value value;
    const sk_string *name; /* equal names are the same pointer */
    const struct sk_builtin *builtin;
    struct sk_node *left, *right, *condition;
    struct sk_node *items, *body, *otherwise; /* lists, linked by `next` */
    struct sk_node *next;
} sk_node;

typedef struct sk_program {
    const sk_node *body;
    sk_dict *variables; /* its keys are the names that expressions read */
    const sk_string *loop, *caller, *varargs, *kwargs; /* the names that are bound unasked */
} sk_program;

void sk_parse_program(sk_run *run, sk_bytes source, sk_program *program);

#endif
