#include "text/tokenizer/component.h"

#include <string.h>

#include "base/utf8.h"

typedef struct walk {
    const char *list_key;
    sk_component_reader *read;
    void *stage;
    size_t count;
} walk;

static saker_status visit(walk *self, json_object *component, saker_error *error) {
    sk_bytes type;
    SK_TRY(sk_component_text(component, "type", &type, error));
    if (strcmp(type.data, "Sequence") == 0) {
        json_object *list;
        SK_TRY(sk_component_list(component, self->list_key, &list, error));
        for (size_t i = 0; i < json_object_array_length(list); i++)
            SK_TRY(visit(self, json_object_array_get_idx(list, i), error));
        return SAKER_OK;
    }
    if (++self->count > SK_MAX_COMPONENTS)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a Sequence is limited to %d parts",
                       SK_MAX_COMPONENTS);
    saker_status status = self->read(self->stage, type.data, component, error);
    return sk_error_context(status, error, "%.60s", type.data);
}

saker_status sk_components_read(json_object *pipeline, const char *key, const char *list_key,
                                sk_component_reader *read, void *stage, saker_error *error) {
    json_object *component = sk_json_get(pipeline, key);
    walk self = {list_key, read, stage, 0};
    return component ? sk_error_context(visit(&self, component, error), error, "%s", key)
                     : SAKER_OK;
}

saker_status sk_component_text(json_object *object, const char *key, sk_bytes *text,
                               saker_error *error) {
    json_object *member = sk_json_get(object, key);
    if (!json_object_is_type(member, json_type_string))
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"%s\" must be a string", key);
    *text = sk_component_bytes(member);
    return sk_utf8_check(text->data, text->size, error);
}

saker_status sk_component_list(json_object *object, const char *key, json_object **list,
                               saker_error *error) {
    *list = sk_json_get(object, key);
    if (!json_object_is_type(*list, json_type_array))
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"%s\" must be a list", key);
    return SAKER_OK;
}

saker_status sk_component_pattern(json_object *component, sk_regex *regex, saker_error *error) {
    json_object *pattern = sk_json_get(component, "pattern");
    bool verbatim = sk_json_get(pattern, "String") != NULL;
    sk_bytes text;
    SK_TRY(sk_component_text(pattern, verbatim ? "String" : "Regex", &text, error));
    return sk_regex_compile(text, verbatim, regex, error);
}

saker_status sk_component_choice(json_object *component, const char *key, const char *const *names,
                                 int *index, saker_error *error) {
    const char *name = NULL;
    SK_TRY(sk_json_string(component, key, &name, error));
    if (!name)
        return SAKER_OK;
    for (*index = 0; names[*index]; ++*index)
        if (strcmp(name, names[*index]) == 0)
            return SAKER_OK;
    return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "the %s \"%.60s\" is not supported", key, name);
}

saker_status sk_component_metaspace(json_object *component, sk_metaspace *metaspace,
                                    saker_error *error) {
    static const char *const schemes[] = {"always", "first", "never", NULL};
    sk_bytes *replacement = &metaspace->replacement;
    SK_TRY(sk_component_text(component, "replacement", replacement, error));
    if (replacement->size != sk_utf8_width(replacement->data[0]))
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"replacement\" must be one character");
    int scheme = SK_PREPEND_ALWAYS;
    bool add_prefix_space = true; /* what older files have in place of a scheme */
    SK_TRY(sk_component_choice(component, "prepend_scheme", schemes, &scheme, error));
    SK_TRY(sk_json_bool(component, "add_prefix_space", &add_prefix_space, error));
    metaspace->prepend = add_prefix_space ? scheme : SK_PREPEND_NEVER;
    return SAKER_OK;
}
