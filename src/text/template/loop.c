/* The for statement and its `loop` variable. */
#include "text/template/interpreter.h"

typedef struct sk_loop {
    const sk_node *statement;
    sk_scope *scope; /* round the loop; only a condition or recursion uses it, and keeps it */
    const sk_list *source;
    /* The condition may read what the body changes, so items are tested no sooner than needed. */
    sk_list *accepted; /* NULL without a condition */
    size_t tested;
    size_t index, depth;
    sk_value last_changed;
} loop;

static const sk_list *items_of(const loop *self) {
    return self->accepted ? self->accepted : self->source;
}

static bool has_item(loop *self, size_t index) {
    while (self->accepted && self->accepted->count <= index && self->tested < self->source->count) {
        sk_value item = sk_list_at(self->source, self->tested++);
        sk_scope *scope = sk_scope_open(self->scope);
        sk_scope_assign(scope, self->statement->left, item);
        if (sk_value_truth(sk_evaluate(scope, self->statement->condition)))
            sk_list_add(scope->run, self->accepted, item);
        sk_scope_close(scope);
    }
    return index < items_of(self)->count;
}

static sk_flow iterate(sk_scope *outer, const sk_node *statement, sk_value source, size_t depth,
                       sk_writer *out) {
    loop *self = sk_run_alloc(outer->run, 1, sizeof *self);
    *self = (loop){statement, .source = sk_value_iterate(outer->run, source), .depth = depth};
    if (statement->condition || statement->flag)
        self->scope = sk_scope_keep(outer);
    if (statement->condition)
        self->accepted = sk_list_new(outer->run);
    /* Jinja runs the else branch unless some pass reaches the end of the body. */
    bool completed = false;
    sk_flow flow = SK_FLOW_ONWARD;
    for (size_t index = 0; flow != SK_FLOW_BREAK && has_item(self, index); index++) {
        self->index = index;
        sk_scope *scope = sk_scope_open(outer);
        sk_scope_set(scope, scope->program->loop, (sk_value){.kind = SK_LOOP, .loop = self});
        sk_scope_assign(scope, statement->left, sk_list_at(items_of(self), index));
        flow = sk_execute(scope, statement->body, out);
        completed |= flow == SK_FLOW_ONWARD;
        sk_scope_close(scope);
    }
    if (completed)
        return SK_FLOW_ONWARD;
    sk_scope *scope = sk_scope_open(outer);
    flow = sk_execute(scope, statement->otherwise, out);
    sk_scope_close(scope);
    return flow;
}

sk_flow sk_loop_execute(sk_scope *scope, const sk_node *statement, sk_writer *out) {
    return iterate(scope, statement, sk_evaluate(scope, statement->right), 0, out);
}

sk_value sk_loop_recurse(sk_run *run, const loop *self, const sk_arguments *arguments) {
    if (!self->statement->flag)
        sk_run_fail(run, "only a loop that is marked recursive can be called");
    if (arguments->positional.count != 1 || arguments->keywords)
        sk_run_fail(run, "'loop' takes one argument");
    sk_writer out = {.run = run};
    iterate(self->scope, self->statement, sk_list_at(&arguments->positional, 0), self->depth + 1,
            &out);
    return sk_text(sk_writer_finish(&out));
}

static size_t length_of(loop *self) {
    has_item(self, SIZE_MAX);
    return items_of(self)->count;
}

sk_value sk_loop_attribute(loop *self, const sk_string *name) {
    size_t index = self->index;
    if (sk_string_is(name, "index0") || sk_string_is(name, "index"))
        return sk_integer(index + sk_string_is(name, "index"));
    if (sk_string_is(name, "first"))
        return sk_boolean(index == 0);
    if (sk_string_is(name, "last"))
        return sk_boolean(!has_item(self, index + 1));
    if (sk_string_is(name, "length"))
        return sk_integer(length_of(self));
    if (sk_string_is(name, "revindex0") || sk_string_is(name, "revindex"))
        return sk_integer(length_of(self) - index - sk_string_is(name, "revindex0"));
    if (sk_string_is(name, "depth0") || sk_string_is(name, "depth"))
        return sk_integer(self->depth + sk_string_is(name, "depth"));
    if (sk_string_is(name, "previtem") && index > 0)
        return sk_list_at(items_of(self), index - 1);
    if (sk_string_is(name, "nextitem") && has_item(self, index + 1))
        return sk_list_at(items_of(self), index + 1);
    return (sk_value){0};
}

static sk_value cycle(sk_run *run, const sk_call *call) {
    const sk_list *choices = &call->all->positional;
    if (!choices->count)
        sk_run_fail(run, "'cycle' needs something to cycle through");
    return sk_list_at(choices, call->self.loop->index % choices->count);
}

static sk_value changed(sk_run *run, const sk_call *call) {
    sk_value now = sk_sequence_of(SK_TUPLE, sk_list_copy(run, &call->all->positional, false));
    bool differs = !sk_value_equal(run, call->self.loop->last_changed, now);
    call->self.loop->last_changed = now;
    return sk_boolean(differs);
}

const sk_builtin sk_loop_methods[] = {
    {"cycle", cycle, SK_VARIADIC, 0},
    {"changed", changed, SK_VARIADIC, 0},
    {0},
};
