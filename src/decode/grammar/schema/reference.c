/* $ref, as a JSON pointer into the same document. */
#include "decode/grammar/schema/compiler.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"

/* NULL if there is none. In older drafts, one that starts with # only names an anchor. */
static const char *id_of(json_object *json) {
    json_object *id = sk_json_get(json, "$id");
    const char *text = json_object_is_type(id, json_type_string) ? json_object_get_string(id) : "";
    return *text && *text != '#' ? text : NULL;
}

json_object *sk_base_inside(json_object *json, json_object *outer) {
    return id_of(json) ? json : outer;
}

static void decode_percents(const char *text, char *decoded) {
    for (; *text; text++) {
        int high = *text == '%' ? sk_hex_value(text[1]) : -1;
        int low = high < 0 ? -1 : sk_hex_value(text[2]);
        bool is_escape = low >= 0 && high + low > 0;
        *decoded++ = (char)(is_escape ? 16 * high + low : *text);
        text += is_escape ? 2 : 0;
    }
    *decoded = '\0';
}

/* Copies the segment that `pointer` starts with, and returns what follows it. */
static const char *read_segment(const char *pointer, char *segment) {
    for (; *pointer && *pointer != '/'; pointer++) {
        if (*pointer == '~' && (pointer[1] == '0' || pointer[1] == '1'))
            *segment++ = *++pointer == '0' ? '~' : '/';
        else
            *segment++ = *pointer;
    }
    *segment = '\0';
    return pointer;
}

static json_object *child_of(json_object *json, const char *segment) {
    if (!json_object_is_type(json, json_type_array))
        return sk_json_get(json, segment);
    bool is_index = *segment && !segment[strspn(segment, "0123456789")];
    return is_index ? json_object_array_get_idx(json, strtoul(segment, NULL, 10)) : NULL;
}

/* The pointer in a reference to the document `base`, or NULL for any other reference. */
static const char *pointer_in(const char *reference, json_object *base) {
    size_t size = strcspn(reference, "#");
    const char *id = id_of(base);
    if (size && (!id || strcspn(id, "#") != size || memcmp(id, reference, size) != 0))
        return NULL;
    const char *fragment = reference + size + (reference[size] == '#');
    return !*fragment || *fragment == '/' ? fragment : NULL;
}

json_object *sk_resolve(sk_compiler *compiler, const sk_schema *schema, json_object **base) {
    json_object *target = *base = schema->base;
    const char *escaped = pointer_in(json_object_get_string(schema->values[SK_REF]), *base);
    if (!escaped) {
        sk_refuse(compiler, schema, "$ref", SAKER_ERROR_UNSUPPORTED,
                  "only a JSON pointer into this schema, such as #/$defs/name, can be followed");
        return NULL;
    }
    size_t size = strlen(escaped) + 1;
    char *pointer = sk_compiler_alloc(compiler, 2, size);
    if (!pointer)
        return NULL;
    decode_percents(escaped, pointer);
    char *segment = pointer + size;
    for (const char *rest = pointer; *rest && target;) {
        rest = read_segment(rest + 1, segment);
        target = child_of(target, segment);
        *base = sk_base_inside(target, *base);
    }
    if (!target)
        sk_refuse(compiler, schema, "$ref", SAKER_ERROR_FORMAT, "points to nothing");
    return target;
}
