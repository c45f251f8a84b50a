/* Running a parsed template. */
#ifndef SK_TEXT_TEMPLATE_INTERPRETER_H
#define SK_TEXT_TEMPLATE_INTERPRETER_H

#include "text/template/builtin.h"
#include "text/template/syntax.h"

/* scope.c. The template, each macro call and each pass of a loop has a scope; `if` has none. */

typedef struct sk_scope {
    sk_run *run;
    const sk_program *program;
    const sk_dict *variables; /* the caller's, behind the outermost scope */
    struct sk_scope *parent;
    struct sk_binding *bindings; /* [count] */
    size_t count, capacity;
    bool kept; /* a value refers to it, so it is never used again for another scope */
} sk_scope;

sk_scope *sk_scope_open(sk_scope *parent);
void sk_scope_close(sk_scope *scope);
sk_scope *sk_scope_keep(sk_scope *scope);
void sk_scope_set(sk_scope *scope, const sk_string *name, sk_value value);
sk_value sk_scope_get(const sk_scope *scope, const sk_string *name); /* or absent */

/* Binds a name, a namespace's attribute or a tuple of such. */
void sk_scope_assign(sk_scope *scope, const sk_node *target, sk_value value);

/* evaluate.c */

sk_value sk_evaluate(sk_scope *scope, const sk_node *expression);

/* `caller` is absent, or the macro that a call block passes. */
sk_value sk_evaluate_call(sk_scope *scope, const sk_node *call, sk_value caller);

/* execute.c */

typedef enum sk_flow { SK_FLOW_ONWARD, SK_FLOW_BREAK, SK_FLOW_CONTINUE } sk_flow;

sk_flow sk_execute(sk_scope *scope, const sk_node *statements, sk_writer *out);
sk_value sk_execute_to_text(sk_scope *scope, const sk_node *statements);
sk_value sk_macro_call(const struct sk_macro *called, const sk_arguments *arguments);

/* loop.c */

sk_flow sk_loop_execute(sk_scope *scope, const sk_node *statement, sk_writer *out);
sk_value sk_loop_attribute(struct sk_loop *self, const sk_string *name); /* or absent */
sk_value sk_loop_recurse(sk_run *run, const struct sk_loop *self, const sk_arguments *arguments);

#endif
