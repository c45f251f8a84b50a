/* Telling the forms of a schema apart. */
#include <stdlib.h>

#include "engine/decide/field.h"
#include "text/chat/conversation.h"

static bool looks_like_field(json_object *object) {
    json_object *type = sk_json_get(object, "type");
    return (json_object_is_type(type, json_type_string) && !sk_json_is_text(type, "object")) ||
           sk_json_get(object, "choices") || sk_json_get(object, "enum");
}

/* The object under `key`, unless that is a field which happens to have this name. All members of
 * an object of fields are objects, which those of a preset or a JSON Schema seldom are. */
static json_object *unwrap(json_object *object, const char *key) {
    json_object *inner = sk_json_get(object, key);
    if (!json_object_is_type(inner, json_type_object))
        return NULL;
    json_object_object_foreach(object, name, member) {
        (void)name;
        if (!json_object_is_type(member, json_type_object))
            return inner;
    }
    return looks_like_field(inner) ? NULL : inner;
}

static saker_status read_fields(saker_schema *schema, json_object *root, json_object *fields,
                                saker_error *error) {
    size_t count = fields ? (size_t)json_object_object_length(fields) : 0;
    if (!count)
        return sk_fail(error, SAKER_ERROR_FORMAT, "the schema has no fields");
    if (count > SAKER_MAX_FIELDS)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a schema is limited to %d fields",
                       SAKER_MAX_FIELDS);
    schema->fields = sk_arena_alloc(&schema->arena, count, sizeof *schema->fields);
    if (!schema->fields)
        return sk_fail_memory(error);
    json_object_object_foreach(fields, name, definition) {
        SK_TRY(sk_field_read(schema, root, name, definition, error));
    }
    return SAKER_OK;
}

static saker_status read_schema(saker_schema *schema, json_object *root, saker_error *error) {
    static const char *const keywords[] = {
        "type",  "properties",  "required", "additionalProperties", "$schema", "$id",
        "$defs", "definitions", NULL};
    json_object *properties = unwrap(root, "properties"), *type = sk_json_get(root, "type");
    if (!properties && !sk_json_is_text(type, "object"))
        return read_fields(schema, root, root, error);
    if (type && !sk_json_is_text(type, "object"))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "a JSON Schema must have the type \"object\"");
    SK_TRY(sk_check_keywords(root, keywords, error));
    return read_fields(schema, root, properties, error);
}

/* A field named "schema" may pass for a preset's member, so that case keeps a wrapper. */
static saker_status keep_json(saker_schema *schema, json_object *fields, saker_error *error) {
    const char *json = json_object_to_json_string_ext(fields, JSON_C_TO_STRING_PLAIN |
                                                                  JSON_C_TO_STRING_NOSLASHESCAPE);
    sk_buffer text = {0};
    if (json)
        sk_buffer_printf(&text, unwrap(fields, "schema") ? "{\"id\":\"\",\"schema\":%s}" : "%s",
                         json);
    if (json && !text.failed)
        schema->json = sk_arena_copy(&schema->arena, text.data, text.size);
    sk_buffer_free(&text);
    return schema->json ? SAKER_OK : sk_fail_memory(error);
}

static saker_status read_any_form(saker_schema *schema, json_object *root, saker_error *error) {
    json_object *inner = unwrap(root, "schema");
    json_object *context = inner ? sk_json_get(root, "context") : NULL;
    if (context)
        SK_TRY(sk_keep_string(&schema->arena, context, "a preset's \"context\"", &schema->context,
                              error));
    SK_TRY(read_schema(schema, inner ? inner : root, error));
    return keep_json(schema, inner ? inner : root, error);
}

saker_status saker_schema_parse(const char *json, size_t length, saker_schema **parsed,
                                saker_error *error) {
    *parsed = NULL;
    sk_bytes text = {json, length};
    json_object *root;
    SK_TRY(sk_json_parse(text, "the schema", &root, error));
    saker_schema *schema = calloc(1, sizeof *schema);
    saker_status status =
        schema ? saker_schema_check_keys(json, length, error) : sk_fail_memory(error);
    if (status == SAKER_OK)
        status = read_any_form(schema, root, error);
    json_object_put(root);
    if (status == SAKER_OK)
        *parsed = schema;
    else
        saker_schema_free(schema);
    return status;
}

void saker_schema_free(saker_schema *schema) {
    if (schema)
        sk_arena_free(&schema->arena);
    free(schema);
}

size_t saker_schema_field_count(const saker_schema *schema) {
    return schema->field_count;
}

const saker_field *saker_schema_field(const saker_schema *schema, size_t index) {
    return index < schema->field_count ? &schema->fields[index].shown : NULL;
}

const char *saker_schema_context(const saker_schema *schema) {
    return schema->context;
}

const char *saker_schema_json(const saker_schema *schema) {
    return schema->json;
}
