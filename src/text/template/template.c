#include "text/template/template.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/utf8.h"
#include "text/template/interpreter.h"

struct sk_template {
    sk_arena arena;
    sk_program program;
};

typedef struct compilation {
    sk_bytes source;
    sk_program program;
} compilation;

static void compile(sk_run *run, void *context) {
    compilation *job = context;
    sk_parse_program(run, job->source, &job->program);
}

saker_status sk_template_compile(sk_bytes source, sk_template **compiled, saker_error *error) {
    *compiled = NULL;
    if (source.size > (size_t)SK_TEMPLATE_MAX_SOURCE_MIB << 20)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a template is limited to %d MiB",
                       SK_TEMPLATE_MAX_SOURCE_MIB);
    SK_TRY(sk_utf8_check(source.data, source.size, error));
    if (source.size >= 3 && memcmp(source.data, "\xef\xbb\xbf", 3) == 0)
        source = (sk_bytes){source.data + 3, source.size - 3};
    sk_template *made = malloc(sizeof *made);
    if (!made)
        return sk_fail_memory(error);
    sk_run run = {.step_limit = SK_TEMPLATE_MAX_STEPS};
    compilation job = {.source = source};
    saker_status status = sk_run_protected(&run, compile, &job, error);
    *made = (sk_template){run.arena, job.program};
    if (status == SAKER_OK)
        *compiled = made;
    else
        sk_template_free(made);
    return status;
}

void sk_template_free(sk_template *compiled) {
    if (compiled)
        sk_arena_free(&compiled->arena);
    free(compiled);
}

bool sk_template_reads(const sk_template *compiled, const char *variable) {
    const sk_list *names = &compiled->program.variables->keys;
    for (size_t i = 0; i < names->count; i++)
        if (sk_string_is(names->items[i].string, variable))
            return true;
    return false;
}

/* Its address is the user data of a trusted string. */
static const char trust_mark;

void sk_template_trust(json_object *string) {
    json_object_set_userdata(string, (void *)&trust_mark, NULL);
}

/* Larger variables earn the template more steps. */
static void allow_for(sk_run *run, size_t bytes) {
    run->step_limit = SK_MIN(run->step_limit + (uint64_t)bytes * SK_TEMPLATE_STEPS_PER_BYTE,
                             (uint64_t)SK_TEMPLATE_MAX_STEPS);
}

static sk_value import_string(sk_run *run, const char *data, size_t size, bool literal) {
    allow_for(run, size);
    if (sk_utf8_valid_prefix(data, size) < size)
        sk_run_fail(run, "a variable holds text that is not UTF-8");
    return sk_text(sk_string_new(run, (sk_bytes){data, size}, literal));
}

static sk_value import(sk_run *run, json_object *json);

static sk_value import_array(sk_run *run, json_object *array) {
    sk_list *list = sk_list_new(run);
    for (size_t i = 0; i < json_object_array_length(array); i++)
        sk_list_add(run, list, import(run, json_object_array_get_idx(array, i)));
    return sk_sequence_of(SK_LIST, list);
}

static sk_value import_object(sk_run *run, json_object *object) {
    sk_dict *dict = sk_dict_new(run);
    json_object_object_foreach(object, key, member) {
        sk_dict_set(run, dict, import_string(run, key, strlen(key), true), import(run, member));
    }
    return sk_mapping_of(SK_DICT, dict);
}

static sk_value import_integer(json_object *json) {
    uint64_t magnitude = json_object_get_uint64(json);
    if (magnitude > INT64_MAX)
        return (sk_value){SK_INTEGER, SK_UNSIGNED, .integer = (int64_t)magnitude};
    return sk_integer(json_object_get_int64(json));
}

static sk_value import(sk_run *run, json_object *json) {
    sk_value value = sk_none();
    allow_for(run, 1);
    sk_run_enter(run);
    switch (json_object_get_type(json)) {
    case json_type_null: break;
    case json_type_boolean: value = sk_boolean(json_object_get_boolean(json)); break;
    case json_type_int: value = import_integer(json); break;
    case json_type_double: value = sk_float(json_object_get_double(json)); break;
    case json_type_array: value = import_array(run, json); break;
    case json_type_object: value = import_object(run, json); break;
    case json_type_string:
        value = import_string(run, json_object_get_string(json),
                              (size_t)json_object_get_string_len(json),
                              json_object_get_userdata(json) != &trust_mark);
    }
    sk_run_leave(run);
    return value;
}

typedef struct rendering {
    const sk_program *program;
    json_object *variables;
    sk_rendered *rendered;
} rendering;

static void render(sk_run *run, void *context) {
    const rendering *job = context;
    sk_scope scope = {run, job->program, import_object(run, job->variables).dict, .kept = true};
    sk_writer out = {.run = run};
    sk_execute(&scope, job->program->body, &out);
    sk_buffer_append(&job->rendered->text, out.data, out.size);
    sk_buffer_append(&job->rendered->literal, out.literal, out.size);
}

saker_status sk_template_render(const sk_template *compiled, json_object *variables,
                                sk_rendered *rendered, saker_error *error) {
    sk_run run = {.step_limit = SK_TEMPLATE_BASE_STEPS};
    rendering job = {&compiled->program, variables, rendered};
    saker_status status = sk_run_protected(&run, render, &job, error);
    sk_arena_free(&run.arena);
    SK_TRY(status);
    SK_TRY(sk_buffer_status(&rendered->text, error));
    return sk_buffer_status(&rendered->literal, error);
}
