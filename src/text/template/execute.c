/* Statements and macros. */
#include "text/template/interpreter.h"

typedef struct sk_macro {
    const sk_node *definition;
    sk_scope *scope; /* where it was defined */
} macro;

static sk_value define_macro(sk_scope *scope, const sk_node *definition) {
    macro *made = sk_run_alloc(scope->run, 1, sizeof *made);
    *made = (macro){definition, sk_scope_keep(scope)};
    return (sk_value){.kind = SK_MACRO, .macro = made};
}

/* The index of the parameter called `name`, or SK_NOT_FOUND. */
static size_t find_parameter(sk_run *run, const sk_node *definition, sk_value name) {
    size_t index = 0;
    for (const sk_node *parameter = definition->items; parameter; parameter = parameter->next) {
        if (sk_value_equal(run, sk_text(parameter->name), name))
            return index;
        index++;
    }
    return SK_NOT_FOUND;
}

/* Binds `caller` and `kwargs` to the keyword arguments that no parameter took. */
static void bind_other_keywords(sk_scope *scope, const sk_node *definition,
                                const sk_arguments *arguments) {
    sk_run *run = scope->run;
    const sk_string *caller = scope->program->caller;
    const sk_dict *keywords = arguments->keywords;
    sk_dict *others = definition->reads & SK_READS_KWARGS ? sk_dict_new(run) : NULL;
    if (others)
        sk_scope_set(scope, scope->program->kwargs, sk_mapping_of(SK_DICT, others));
    for (size_t i = 0; keywords && i < keywords->keys.count; i++) {
        sk_value name = keywords->keys.items[i], value = keywords->values.items[i];
        size_t index = find_parameter(run, definition, name);
        if (index != SK_NOT_FOUND && index >= arguments->positional.count)
            continue;
        if (definition->reads & SK_READS_CALLER && sk_string_equal(run, name.string, caller))
            sk_scope_set(scope, caller, value);
        else if (others)
            sk_dict_set(run, others, name, value);
        else
            sk_run_fail(run, "the macro '%.*s' takes no keyword argument '%.*s'",
                        SK_SHOWN(*definition->name), SK_SHOWN(*name.string));
    }
}

/* Returns the number of parameters. */
static size_t bind_parameters(sk_scope *scope, const sk_node *definition,
                              const sk_arguments *arguments) {
    size_t count = 0;
    for (const sk_node *parameter = definition->items; parameter; parameter = parameter->next) {
        sk_value value = {0};
        if (count < arguments->positional.count)
            value = sk_list_at(&arguments->positional, count);
        else if (arguments->keywords)
            value = sk_dict_get(scope->run, arguments->keywords, sk_text(parameter->name));
        if (value.kind == SK_ABSENT) {
            /* A default sees the parameter itself as undefined, not an outer variable. */
            value = sk_undefined(parameter->name);
            sk_scope_set(scope, parameter->name, value);
            if (parameter->right)
                value = sk_evaluate(scope, parameter->right);
        }
        sk_scope_set(scope, parameter->name, value);
        count++;
    }
    return count;
}

sk_value sk_macro_call(const macro *called, const sk_arguments *arguments) {
    const sk_node *definition = called->definition;
    sk_scope *scope = sk_scope_open(called->scope);
    sk_run *run = scope->run;
    bind_other_keywords(scope, definition, arguments);
    size_t count = bind_parameters(scope, definition, arguments);
    if (definition->reads & SK_READS_VARARGS) {
        sk_list *others = sk_list_new(run);
        for (size_t i = count; i < arguments->positional.count; i++)
            sk_list_add(run, others, sk_list_at(&arguments->positional, i));
        sk_scope_set(scope, scope->program->varargs, sk_sequence_of(SK_TUPLE, others));
    } else if (arguments->positional.count > count) {
        sk_run_fail(run, "the macro '%.*s' takes %zu arguments, not %zu",
                    SK_SHOWN(*definition->name), count, arguments->positional.count);
    }
    sk_value text = sk_execute_to_text(scope, definition->body);
    sk_scope_close(scope);
    return text;
}

static const sk_node *chosen_branch(sk_scope *scope, const sk_node *node) {
    for (;; node = node->right) {
        if (sk_value_truth(sk_evaluate(scope, node->condition)))
            return node->body;
        if (!node->right)
            return node->otherwise;
    }
}

static sk_flow execute_with(sk_scope *scope, const sk_node *node, sk_writer *out) {
    sk_scope *inner = sk_scope_open(scope);
    for (const sk_node *binding = node->items; binding; binding = binding->next)
        sk_scope_assign(inner, binding->left, sk_evaluate(scope, binding->right));
    sk_flow flow = sk_execute(inner, node->body, out);
    sk_scope_close(inner);
    return flow;
}

static sk_flow execute_statement(sk_scope *scope, const sk_node *node, sk_writer *out) {
    switch (node->kind) {
    case SK_NODE_IF: return sk_execute(scope, chosen_branch(scope, node), out);
    case SK_NODE_FOR: return sk_loop_execute(scope, node, out);
    case SK_NODE_WITH: return execute_with(scope, node, out);
    case SK_NODE_BREAK: return SK_FLOW_BREAK;
    case SK_NODE_CONTINUE: return SK_FLOW_CONTINUE;
    case SK_NODE_SET: sk_scope_assign(scope, node->left, sk_evaluate(scope, node->right)); break;
    case SK_NODE_MACRO: sk_scope_set(scope, node->name, define_macro(scope, node)); break;
    case SK_NODE_CALLER:
        sk_print_str(out, sk_evaluate_call(scope, node->right, define_macro(scope, node)));
        break;
    default: sk_print_str(out, sk_evaluate(scope, node->right));
    }
    return SK_FLOW_ONWARD;
}

sk_flow sk_execute(sk_scope *scope, const sk_node *statements, sk_writer *out) {
    sk_run *run = scope->run;
    sk_flow flow = SK_FLOW_ONWARD;
    sk_run_enter(run);
    for (const sk_node *node = statements; node && flow == SK_FLOW_ONWARD; node = node->next) {
        run->line = node->line;
        flow = execute_statement(scope, node, out);
    }
    sk_run_leave(run);
    return flow;
}

sk_value sk_execute_to_text(sk_scope *scope, const sk_node *statements) {
    sk_writer out = {.run = scope->run};
    sk_execute(scope, statements, &out);
    return sk_text(sk_writer_finish(&out));
}
