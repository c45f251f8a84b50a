/* Variables. Closed scopes are used again, so that a long loop takes no memory for its passes. */
#include "text/template/interpreter.h"

typedef struct sk_binding {
    const sk_string *name;
    sk_value value;
} binding;

sk_scope *sk_scope_open(sk_scope *parent) {
    sk_run *run = parent->run;
    sk_scope *scope = run->spare_scopes;
    if (scope)
        run->spare_scopes = scope->parent;
    else
        scope = sk_run_alloc(run, 1, sizeof *scope);
    *scope = (sk_scope){run,
                        parent->program,
                        parent->variables,
                        parent,
                        .bindings = scope->bindings,
                        .capacity = scope->capacity};
    return scope;
}

void sk_scope_close(sk_scope *scope) {
    if (!scope->kept) {
        scope->parent = scope->run->spare_scopes;
        scope->run->spare_scopes = scope;
    }
}

sk_scope *sk_scope_keep(sk_scope *scope) {
    for (sk_scope *outer = scope; outer && !outer->kept; outer = outer->parent)
        outer->kept = true;
    return scope;
}

static binding *find(const sk_scope *scope, const sk_string *name) {
    sk_run_spend(scope->run, 1 + scope->count / 8);
    for (size_t i = 0; i < scope->count; i++)
        if (scope->bindings[i].name == name)
            return &scope->bindings[i];
    return NULL;
}

void sk_scope_set(sk_scope *scope, const sk_string *name, sk_value value) {
    binding *found = find(scope, name);
    if (!found) {
        scope->bindings = sk_run_grow(scope->run, scope->bindings, scope->count, &scope->capacity,
                                      sizeof *scope->bindings);
        found = &scope->bindings[scope->count++];
    }
    *found = (binding){name, value};
}

sk_value sk_scope_get(const sk_scope *scope, const sk_string *name) {
    for (;; scope = scope->parent) {
        const binding *found = find(scope, name);
        if (found)
            return found->value;
        if (!scope->parent)
            return sk_dict_get(scope->run, scope->variables, sk_text(name));
    }
}

static void unpack(sk_scope *scope, const sk_node *targets, const sk_list *items) {
    size_t count = 0;
    for (const sk_node *target = targets; target; target = target->next)
        count++;
    if (count != items->count)
        sk_run_fail(scope->run, "cannot unpack %zu values into %zu", items->count, count);
    sk_run_enter(scope->run);
    for (size_t i = 0; targets; targets = targets->next)
        sk_scope_assign(scope, targets, sk_list_at(items, i++));
    sk_run_leave(scope->run);
}

void sk_scope_assign(sk_scope *scope, const sk_node *target, sk_value value) {
    if (target->kind == SK_NODE_NAME) {
        sk_scope_set(scope, target->name, value);
    } else if (target->kind == SK_NODE_TUPLE) {
        unpack(scope, target->items, sk_value_iterate(scope->run, value));
    } else {
        sk_value object = sk_evaluate(scope, target->left);
        if (object.kind != SK_NAMESPACE)
            sk_value_reject(scope->run, object, "a namespace to assign to");
        sk_namespace_set(scope->run, object.dict, sk_text(target->name), value);
    }
}
