/* Expressions. */
#include "text/template/interpreter.h"

#include "base/number.h"

/* Keeps a function's locals out of the frames of its recursive caller. */
#define OWN_FRAME __attribute__((noinline))

/* Most calls have few arguments, and then take no memory from the arena. */
typedef struct argument_space {
    sk_arguments arguments;
    sk_value first_positional[3];
} argument_space;

static void add_keyword(sk_run *run, sk_arguments *arguments, sk_value name, sk_value value) {
    if (!arguments->keywords)
        arguments->keywords = sk_dict_new(run);
    const sk_string *text = sk_value_string(run, name);
    if (sk_dict_get(run, arguments->keywords, name).kind != SK_ABSENT)
        sk_run_fail(run, "the argument '%.*s' is given twice", SK_SHOWN(*text));
    sk_dict_set(run, arguments->keywords, name, value);
}

static void spread(sk_run *run, sk_arguments *arguments, sk_value source, bool as_keywords) {
    if (as_keywords && source.kind != SK_DICT)
        sk_value_reject(run, source, "a dict after **");
    const sk_list *items = sk_value_iterate(run, source);
    for (size_t i = 0; i < items->count; i++) {
        if (as_keywords)
            add_keyword(run, arguments, sk_list_at(items, i), source.dict->values.items[i]);
        else
            sk_list_add(run, &arguments->positional, sk_list_at(items, i));
    }
}

static sk_arguments *evaluate_arguments(sk_scope *scope, const sk_node *call,
                                        argument_space *space) {
    sk_arguments *arguments = &space->arguments;
    *arguments = (sk_arguments){.positional = {.items = space->first_positional,
                                               .capacity = SK_COUNT(space->first_positional)}};
    for (const sk_node *item = call->items; item; item = item->next) {
        if (item->kind == SK_NODE_KEYWORD)
            add_keyword(scope->run, arguments, sk_text(item->name),
                        sk_evaluate(scope, item->right));
        else if (item->kind == SK_NODE_SPREAD)
            spread(scope->run, arguments, sk_evaluate(scope, item->right), item->flag);
        else
            sk_list_add(scope->run, &arguments->positional, sk_evaluate(scope, item));
    }
    return arguments;
}

OWN_FRAME sk_value sk_evaluate_call(sk_scope *scope, const sk_node *call, sk_value caller) {
    sk_run *run = scope->run;
    const sk_node *callee = call->left;
    /* A method that is called at once needs no object of its own. */
    bool is_attribute = callee->kind == SK_NODE_ATTRIBUTE;
    sk_value target = sk_evaluate(scope, is_attribute ? callee->left : callee);
    const sk_builtin *method = is_attribute ? sk_find_method(target, callee->name) : NULL;
    bool direct = method && method->function;
    if (is_attribute && !direct)
        target = sk_get_attribute(run, target, callee->name);

    argument_space space;
    sk_arguments *arguments = evaluate_arguments(scope, call, &space);
    if (caller.kind != SK_ABSENT)
        add_keyword(run, arguments, sk_text(scope->program->caller), caller);
    if (direct)
        return sk_builtin_call(run, method, target, arguments);
    switch (target.kind) {
    case SK_METHOD:
        return sk_builtin_call(run, target.method->builtin, target.method->self, arguments);
    case SK_MACRO: return sk_macro_call(target.macro, arguments);
    case SK_LOOP: return sk_loop_recurse(run, target.loop, arguments);
    default: sk_value_reject(run, target, "something to call");
    }
}

/* As in Jinja, an unknown name does no harm in a branch that is not taken. */
OWN_FRAME static sk_value evaluate_filter_or_test(sk_scope *scope, const sk_node *node) {
    if (!node->builtin)
        sk_reject_builtin(scope->run, node->kind == SK_NODE_TEST ? "test" : "filter", node->name);
    sk_value subject = sk_evaluate(scope, node->left);
    argument_space space;
    return sk_builtin_call(scope->run, node->builtin, subject,
                           evaluate_arguments(scope, node, &space));
}

static sk_value evaluate_name(sk_scope *scope, const sk_node *node) {
    sk_value value = sk_scope_get(scope, node->name);
    if (value.kind != SK_ABSENT)
        return value;
    return node->builtin ? sk_bind_method(scope->run, node->builtin, sk_none())
                         : sk_undefined(node->name);
}

static sk_value evaluate_items(sk_scope *scope, const sk_node *node) {
    sk_list *list = sk_list_new(scope->run);
    for (const sk_node *item = node->items; item; item = item->next)
        sk_list_add(scope->run, list, sk_evaluate(scope, item));
    return sk_sequence_of(node->kind == SK_NODE_TUPLE ? SK_TUPLE : SK_LIST, list);
}

static sk_value evaluate_dict(sk_scope *scope, const sk_node *node) {
    sk_dict *dict = sk_dict_new(scope->run);
    for (const sk_node *pair = node->items; pair; pair = pair->next) {
        sk_value key = sk_evaluate(scope, pair->left);
        sk_dict_set(scope->run, dict, key, sk_evaluate(scope, pair->right));
    }
    return sk_mapping_of(SK_DICT, dict);
}

OWN_FRAME static sk_value evaluate_slice(sk_scope *scope, const sk_node *node, sk_value object) {
    sk_value start = sk_evaluate(scope, node->items), stop = sk_evaluate(scope, node->items->next);
    return sk_get_slice(scope->run, object, start, stop,
                        sk_evaluate(scope, node->items->next->next));
}

static sk_value evaluate_comparison(sk_scope *scope, const sk_node *node, sk_value left) {
    for (const sk_node *link = node->items; link; link = link->next) {
        sk_value right = sk_evaluate(scope, link->right);
        if (!sk_value_truth(sk_operate(scope->run, link->operation, left, right)))
            return sk_boolean(false);
        left = right;
    }
    return sk_boolean(true);
}

static sk_value evaluate_sign(sk_scope *scope, const sk_node *node) {
    sk_value number = sk_evaluate(scope, node->right);
    if (!sk_is_number(number))
        sk_value_reject(scope->run, number, "a number");
    return sk_operate(scope->run, SK_OPERATOR_MULTIPLY, number, sk_integer(node->flag ? -1 : 1));
}

static sk_value evaluate_capture(sk_scope *scope, const sk_node *node) {
    sk_scope *inner = sk_scope_open(scope);
    sk_value text = sk_execute_to_text(inner, node->body);
    sk_scope_close(inner);
    return text;
}

/* The expressions that start by evaluating their left side. */
static sk_value evaluate_after(sk_scope *scope, const sk_node *node, sk_value left) {
    switch (node->kind) {
    case SK_NODE_ATTRIBUTE: return sk_get_attribute(scope->run, left, node->name);
    case SK_NODE_ITEM: return sk_get_item(scope->run, left, sk_evaluate(scope, node->right));
    case SK_NODE_SLICE: return evaluate_slice(scope, node, left);
    case SK_NODE_AND: return sk_value_truth(left) ? sk_evaluate(scope, node->right) : left;
    case SK_NODE_OR: return sk_value_truth(left) ? left : sk_evaluate(scope, node->right);
    case SK_NODE_COMPARE: return evaluate_comparison(scope, node, left);
    default: return sk_operate(scope->run, node->operation, left, sk_evaluate(scope, node->right));
    }
}

static sk_value evaluate(sk_scope *scope, const sk_node *node) {
    switch (node->kind) {
    case SK_NODE_CONSTANT: return node->value;
    case SK_NODE_NAME: return evaluate_name(scope, node);
    case SK_NODE_LIST:
    case SK_NODE_TUPLE: return evaluate_items(scope, node);
    case SK_NODE_DICT: return evaluate_dict(scope, node);
    case SK_NODE_CALL: return sk_evaluate_call(scope, node, (sk_value){0});
    case SK_NODE_FILTER:
    case SK_NODE_TEST: return evaluate_filter_or_test(scope, node);
    case SK_NODE_SIGN: return evaluate_sign(scope, node);
    case SK_NODE_NOT: return sk_boolean(!sk_value_truth(sk_evaluate(scope, node->right)));
    case SK_NODE_CAPTURE: return evaluate_capture(scope, node);
    case SK_NODE_CONDITIONAL:
        return sk_evaluate(
            scope, sk_value_truth(sk_evaluate(scope, node->condition)) ? node->left : node->right);
    default: return evaluate_after(scope, node, sk_evaluate(scope, node->left));
    }
}

sk_value sk_evaluate(sk_scope *scope, const sk_node *expression) {
    sk_run *run = scope->run;
    int outer_line = run->line;
    run->line = expression->line;
    sk_run_enter(run);
    sk_value value = evaluate(scope, expression);
    sk_run_leave(run);
    run->line = outer_line;
    return value;
}
