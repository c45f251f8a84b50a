/* Arrays. Older drafts write prefixItems as a list in `items`, and the rest as additionalItems. */
#include "decode/grammar/schema/compiler.h"

#include "base/number.h"

static bool has_old_tuple(const sk_part *part) {
    return json_object_is_type(part->schema->values[SK_ITEMS], json_type_array);
}

static size_t length_of(const sk_part *part, sk_keyword keyword) {
    return sk_list_length(part->schema->values[keyword]);
}

static sk_parts parts_of_item(sk_compiler *compiler, const sk_parts *parts, size_t index) {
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
    return item;
}

static sk_rule compile_item(sk_compiler *compiler, const sk_parts *parts, size_t index) {
    sk_parts item = parts_of_item(compiler, parts, index);
    return sk_compile_value(compiler, &item);
}

/* Items of an enum are kept unique by keeping them in its order. No others can be. */
static bool compile_set(sk_compiler *compiler, const sk_parts *parts, sk_counts counts,
                        sk_rule *set) {
    sk_parts item = parts_of_item(compiler, parts, 0);
    sk_entry_list list = {"[", "]", .counts = counts};
    bool is_listed = sk_list_values(compiler, &item, &list);
    *set = is_listed ? sk_compile_list(compiler, &list) : SK_NOTHING;
    return is_listed;
}

/* The first `listed` items are written one by one. That is at least one, as it has no comma. */
static sk_rule compile_items(sk_compiler *compiler, const sk_parts *parts, sk_counts counts,
                             size_t listed) {
    sk_builder *builder = compiler->builder;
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

sk_rule sk_compile_array(sk_compiler *compiler, const sk_parts *parts) {
    sk_counts counts = sk_counts_of(parts, SK_MIN_ITEMS, SK_MAX_ITEMS);
    if (counts.least > counts.most)
        return SK_NOTHING;
    size_t prefix = 0;
    const sk_schema *unique = NULL;
    SK_EACH_PART(part, parts) {
        prefix = SK_MAX(prefix, length_of(part, SK_PREFIX_ITEMS));
        prefix = SK_MAX(prefix, length_of(part, SK_ITEMS));
        if (json_object_get_boolean(part->schema->values[SK_UNIQUE_ITEMS]) && counts.most > 1)
            unique = part->schema;
    }
    sk_rule set;
    /* A lenient compiler had rather leave the order to the model. */
    if (unique && !prefix && !compiler->source->lenient &&
        compile_set(compiler, parts, counts, &set))
        return set;
    if (unique)
        sk_refuse(compiler, unique, "uniqueItems", SAKER_ERROR_UNSUPPORTED,
                  "cannot be enforced, unless the items are the plain values of one enum");
    return compile_items(compiler, parts, counts, SK_MAX(prefix, 1));
}
