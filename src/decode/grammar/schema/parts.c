/* Gathering the schemas that one value must satisfy. */
#include "decode/grammar/schema/compiler.h"

#include <stdio.h>
#include <string.h>

#include "base/number.h"

enum { MAX_PARTS = 256 };

/* A schema that may not have been read yet, and where it lies. */
typedef struct place {
    json_object *json, *base;
    const char *path;
    const char *segments[2]; /* below that path, or NULL */
} place;

static const sk_schema *read_schema(sk_compiler *compiler, place at) {
    uint32_t number = 0;
    sk_table_result result =
        SK_RESERVE(compiler->schemas, compiler->schemas_capacity, compiler->addresses.count + 1)
            ? sk_table_add(&compiler->addresses, &at.json, sizeof at.json, &number)
            : SK_TABLE_FULL;
    if (!sk_builder_allocated(compiler->builder, result))
        return NULL;
    if (result == SK_TABLE_FOUND)
        return compiler->schemas[number];
    sk_schema *schema = sk_compiler_alloc(compiler, 1, sizeof *schema);
    compiler->schemas[number] = schema;
    if (!schema)
        return NULL;
    schema->path = at.path;
    for (size_t i = 0; i < SK_COUNT(at.segments) && at.segments[i]; i++)
        schema->path = sk_path_below(compiler, schema->path, at.segments[i]);
    schema->base = sk_base_inside(at.json, at.base);
    sk_read_keywords(compiler, at.json, schema);
    return schema;
}

/* Moves the parts to a block of their own, with room for more. */
static bool grow(sk_compiler *compiler, sk_parts *parts) {
    size_t capacity = 2 * parts->count + 2;
    sk_part *items = sk_compiler_alloc(compiler, capacity, sizeof *items);
    if (!items)
        return false;
    if (parts->count)
        memcpy(items, parts->items, parts->count * sizeof *items);
    *parts = (sk_parts){items, parts->count, capacity};
    return true;
}

static bool is_new(sk_compiler *compiler, const sk_parts *parts, const sk_schema *schema,
                   size_t origin) {
    for (size_t outer = origin; outer; outer = parts->items[outer - 1].origin)
        if (parts->items[outer - 1].schema == schema)
            sk_refuse(compiler, parts->items[origin - 1].schema, "$ref", SAKER_ERROR_FORMAT,
                      "leads back to itself without entering an array or an object");
    SK_EACH_PART(part, parts) {
        if (part->schema == schema)
            return false;
    }
    if (parts->count == MAX_PARTS)
        sk_refuse(compiler, schema, NULL, SAKER_ERROR_LIMIT,
                  "one value is limited to %d schemas at once", MAX_PARTS);
    return sk_builder_spend(compiler->builder, parts->count / 8) && parts->count < MAX_PARTS;
}

static void add(sk_compiler *compiler, sk_parts *parts, place at, size_t origin);

static void add_element(sk_compiler *compiler, sk_parts *parts, const sk_schema *from,
                        sk_keyword keyword, size_t index, size_t origin) {
    char digits[24];
    snprintf(digits, sizeof digits, "%zu", index);
    json_object *json = json_object_array_get_idx(from->values[keyword], index);
    add(compiler, parts, (place){json, from->base, from->path, {sk_keyword_name(keyword), digits}},
        origin);
}

static void add_target(sk_compiler *compiler, sk_parts *parts, const sk_schema *from,
                       size_t origin) {
    const char *fragment = strchr(json_object_get_string(from->values[SK_REF]), '#');
    place target = {.path = fragment ? fragment : "#"};
    target.json = sk_resolve(compiler, from, &target.base);
    if (target.json)
        add(compiler, parts, target, origin);
}

static void add(sk_compiler *compiler, sk_parts *parts, place at, size_t origin) {
    if (!sk_descend(compiler))
        return;
    const sk_schema *schema = read_schema(compiler, at);
    if (schema && is_new(compiler, parts, schema, origin) &&
        (parts->count < parts->capacity || grow(compiler, parts))) {
        uint64_t followed = SK_KEYWORD_BIT(SK_REF) | SK_KEYWORD_BIT(SK_ALL_OF);
        parts->items[parts->count++] = (sk_part){schema, schema->keywords & ~followed, origin};
        size_t self = parts->count;
        json_object *all = schema->values[SK_ALL_OF];
        if (schema->values[SK_REF])
            add_target(compiler, parts, schema, self);
        for (size_t i = 0; all && i < json_object_array_length(all); i++)
            add_element(compiler, parts, schema, SK_ALL_OF, i, self);
    }
    compiler->depth--;
}

void sk_add_root(sk_compiler *compiler, sk_parts *parts, json_object *json, const char *path) {
    json_object *root = compiler->source->root;
    add(compiler, parts, (place){.json = json, .base = root ? root : json, .path = path}, 0);
}

void sk_add_value(sk_compiler *compiler, sk_parts *parts, const sk_part *from, sk_keyword keyword) {
    const sk_schema *schema = from->schema;
    place at = {schema->values[keyword], schema->base, schema->path, {sk_keyword_name(keyword)}};
    if (at.json)
        add(compiler, parts, at, 0);
}

bool sk_add_member(sk_compiler *compiler, sk_parts *parts, const sk_part *from, sk_keyword keyword,
                   const char *name) {
    const sk_schema *schema = from->schema;
    place at = {NULL, schema->base, schema->path, {sk_keyword_name(keyword), name}};
    bool exists = json_object_object_get_ex(schema->values[keyword], name, &at.json);
    if (exists)
        add(compiler, parts, at, 0);
    return exists;
}

void sk_add_element(sk_compiler *compiler, sk_parts *parts, const sk_part *from, sk_keyword keyword,
                    size_t index) {
    add_element(compiler, parts, from->schema, keyword, index, 0);
}

bool sk_find_fork(const sk_parts *parts, sk_fork *fork) {
    const sk_part *part =
        sk_first_with(parts, SK_KEYWORD_BIT(SK_ANY_OF) | SK_KEYWORD_BIT(SK_ONE_OF));
    if (!part)
        return false;
    fork->part = (size_t)(part - parts->items);
    fork->keyword = part->open & SK_KEYWORD_BIT(SK_ANY_OF) ? SK_ANY_OF : SK_ONE_OF;
    fork->branch_count = json_object_array_length(part->schema->values[fork->keyword]);
    return true;
}

sk_parts sk_take_branch(sk_compiler *compiler, const sk_parts *parts, sk_fork fork, size_t branch) {
    sk_parts taken = *parts;
    if (!grow(compiler, &taken))
        return (sk_parts){0};
    taken.items[fork.part].open &= ~SK_KEYWORD_BIT(fork.keyword);
    add_element(compiler, &taken, taken.items[fork.part].schema, fork.keyword, branch,
                fork.part + 1);
    return taken;
}

unsigned sk_types_of(const sk_parts *parts) {
    unsigned types = SK_TYPE_ANY;
    SK_EACH_PART(part, parts) {
        types &= part->schema->types;
    }
    return types;
}

const sk_part *sk_first_with(const sk_parts *parts, uint64_t keywords) {
    SK_EACH_PART(part, parts) {
        if (part->open & keywords)
            return part;
    }
    return NULL;
}

static uint32_t count_or(json_object *count, uint32_t absent) {
    return count ? (uint32_t)SK_MIN(json_object_get_double(count), (double)SK_UNBOUNDED) : absent;
}

sk_counts sk_counts_of(const sk_parts *parts, sk_keyword least, sk_keyword most) {
    sk_counts counts = {0, SK_UNBOUNDED};
    SK_EACH_PART(part, parts) {
        counts.least = SK_MAX(counts.least, count_or(part->schema->values[least], 0));
        counts.most = SK_MIN(counts.most, count_or(part->schema->values[most], SK_UNBOUNDED));
    }
    return counts;
}
