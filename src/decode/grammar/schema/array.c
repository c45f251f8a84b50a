/* Arrays. Older drafts write prefixItems as a list in `items`, and the rest as additionalItems. */
#include "decode/grammar/schema/compiler.h"

#include "base/number.h"

static bool has_old_tuple(const sk_part *part) {
    return json_object_is_type(part->schema->values[SK_ITEMS], json_type_array);
}

static size_t length_of(const sk_part *part, sk_keyword keyword) {
    json_object *list = part->schema->values[keyword];
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

static sk_rule compile_item(sk_compiler *compiler, const sk_parts *parts, size_t index) {
    sk_parts item = {0};
    SK_EACH_PART(part, parts) {
        bool in_prefix = index < length_of(part, SK_PREFIX_ITEMS);
        if (in_prefix)
            sk_add_element(compiler, &item, part, SK_PREFIX_ITEMS, index);
        if (index < length_of(part, SK_ITEMS))
            sk_add_element(compiler, &item, part, SK_ITEMS, index);
        else if (has_old_tuple(part))
            sk_add_value(compiler, &item, part, SK_ADDITIONAL_ITEMS);
        else if (!in_prefix)
            sk_add_value(compiler, &item, part, SK_ITEMS);
    }
    return sk_compile_value(compiler, &item);
}

sk_rule sk_compile_array(sk_compiler *compiler, const sk_parts *parts) {
    sk_builder *builder = compiler->builder;
    sk_counts counts = sk_counts_of(parts, SK_MIN_ITEMS, SK_MAX_ITEMS);
    if (counts.least > counts.most)
        return SK_NOTHING;
    /* The items that are written one by one; the first always is, as it has no comma. */
    size_t listed = 1;
    SK_EACH_PART(part, parts) {
        listed = SK_MAX(listed, length_of(part, SK_PREFIX_ITEMS));
        listed = SK_MAX(listed, length_of(part, SK_ITEMS));
        if (json_object_get_boolean(part->schema->values[SK_UNIQUE_ITEMS]) && counts.most > 1)
            sk_refuse(compiler, part->schema, "uniqueItems", SAKER_ERROR_UNSUPPORTED,
                      "this keyword cannot be enforced");
    }
    sk_rule comma = sk_build_comma(builder), space = sk_build_space(builder), items = SK_EMPTY;
    if (counts.most > listed) {
        sk_rule further = SK_SEQUENCE(builder, comma, compile_item(compiler, parts, listed));
        uint32_t most = counts.most - (counts.most == SK_UNBOUNDED ? 0 : (uint32_t)listed);
        items = sk_build_repeat(builder, further,
                                counts.least - (uint32_t)SK_MIN(counts.least, listed), most);
    }
    for (size_t i = SK_MIN(listed, counts.most); i-- > 0;) {
        items = SK_SEQUENCE(builder, i ? comma : space, compile_item(compiler, parts, i), items);
        if (i >= counts.least)
            items = sk_build_optional(builder, items);
    }
    return sk_build_nested(builder, SK_SEQUENCE(builder, sk_build_literal(builder, "["), items,
                                                space, sk_build_literal(builder, "]")));
}
