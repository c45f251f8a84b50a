#include "text/template/builtin.h"

#include <string.h>

static const sk_builtin *find(const sk_builtin *table, const sk_string *name) {
    for (; name->size && table->name; table++)
        if (table->name[0] == name->data[0] && sk_string_is(name, table->name))
            return table;
    return NULL;
}

const sk_builtin *sk_find_global(const sk_string *name) {
    return find(sk_global_functions, name);
}

const sk_builtin *sk_find_filter(const sk_string *name) {
    const sk_builtin *found = find(sk_text_filters, name);
    return found ? found : find(sk_sequence_filters, name);
}

const sk_builtin *sk_find_test(const sk_string *name) {
    return find(sk_tests, name);
}

const sk_builtin *sk_find_method(sk_value object, const sk_string *name) {
    const sk_builtin *found;
    switch (object.kind) {
    case SK_STRING:
        found = find(sk_string_methods, name);
        found = found ? found : find(sk_letter_methods, name);
        return found ? found : find(sk_format_methods, name);
    case SK_LIST:
    case SK_TUPLE: return find(sk_list_methods, name);
    case SK_DICT: return find(sk_dict_methods, name);
    case SK_METHOD:
        return strcmp(object.method->builtin->name, "dict") == 0 ? find(sk_dict_class_methods, name)
                                                                 : NULL;
    case SK_LOOP: return find(sk_loop_methods, name);
    default: return NULL;
    }
}

void sk_reject_builtin(sk_run *run, const char *what, const sk_string *name) {
    sk_run_stop(run, SAKER_ERROR_UNSUPPORTED, "unknown %s '%.*s'", what, SK_SHOWN(*name));
}

sk_value sk_bind_method(sk_run *run, const sk_builtin *builtin, sk_value self) {
    sk_method *method = sk_run_alloc(run, 1, sizeof *method);
    *method = (sk_method){builtin, self};
    return (sk_value){.kind = SK_METHOD, .method = method};
}

static sk_value find_keyword(const sk_dict *keywords, sk_bytes name) {
    for (size_t i = 0; keywords && i < keywords->keys.count; i++) {
        const sk_string *key = keywords->keys.items[i].string;
        if (key->size == name.size && memcmp(key->data, name.data, name.size) == 0)
            return keywords->values.items[i];
    }
    return (sk_value){0};
}

static void bind(sk_run *run, const sk_builtin *builtin, sk_call *call) {
    const sk_arguments *given = call->all;
    size_t count = 0, keywords_taken = 0;
    for (const char *next = builtin->parameters; *next; count++) {
        sk_bytes name = {next, strcspn(next, "? ")};
        if (count < given->positional.count) {
            call->at[count] = sk_list_at(&given->positional, count);
        } else {
            call->at[count] = find_keyword(given->keywords, name);
            keywords_taken += call->at[count].kind != SK_ABSENT;
        }
        if (call->at[count].kind == SK_ABSENT && next[name.size] != '?')
            sk_run_fail(run, "'%s' needs the argument '%.*s'", builtin->name, SK_SHOWN(name));
        next += name.size + strspn(next + name.size, "? ");
    }
    if (given->positional.count > count ||
        (given->keywords && given->keywords->keys.count > keywords_taken))
        sk_run_fail(run, "wrong arguments for '%s', which takes (%s)", builtin->name,
                    builtin->parameters);
}

sk_value sk_builtin_call(sk_run *run, const sk_builtin *builtin, sk_value self,
                         const sk_arguments *arguments) {
    sk_call call = {.self = self, .all = arguments, .mode = builtin->mode};
    if (builtin->parameters)
        bind(run, builtin, &call);
    sk_run_enter(run);
    sk_value result = builtin->function(run, &call);
    sk_run_leave(run);
    return result;
}
