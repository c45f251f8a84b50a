/* The inside of an object or of a set: entries of which some may be left out. */
#include "decode/grammar/schema/compiler.h"

#include "base/number.h"

/* What may follow at some place in the list. */
typedef struct ending {
    sk_rule entries; /* one or more, and the close */
    sk_rule close;   /* SK_NOTHING if more entries are needed */
} ending;

sk_rule sk_build_comma(sk_builder *builder) {
    return SK_SEQUENCE(builder, sk_build_literal(builder, ","), sk_build_space(builder));
}

/* After all listed entries, of which `written` are there. The others might repeat a key, so only
 * one of them counts towards the least. */
static ending end_with_others(sk_builder *builder, const sk_entry_list *list, uint32_t written,
                              sk_rule comma, sk_rule close) {
    sk_counts counts = list->counts;
    ending end = {SK_NOTHING, written >= counts.least ? close : SK_NOTHING};
    if (written < counts.most && written + 1 >= counts.least) {
        uint32_t most = counts.most == SK_UNBOUNDED ? SK_UNBOUNDED : counts.most - written - 1;
        sk_rule more = sk_build_repeat(builder, SK_SEQUENCE(builder, comma, list->other), 0, most);
        end.entries = SK_SEQUENCE(builder, list->other, more, close);
    }
    return end;
}

/* Works from the last entry to the first, with one ending for each number of entries written. */
static sk_rule in_given_order(sk_compiler *compiler, const sk_entry_list *list, sk_rule close) {
    sk_builder *builder = compiler->builder;
    sk_counts counts = list->counts;
    size_t top = SK_MIN(counts.most == SK_UNBOUNDED ? counts.least : counts.most, list->count);
    ending *ends = sk_compiler_alloc(compiler, top + 1, sizeof *ends);
    if (!ends || !sk_builder_spend(builder, top * list->count))
        return SK_NOTHING;
    sk_rule comma = sk_build_comma(builder), space = sk_build_space(builder);
    for (uint32_t written = 0; written <= top; written++)
        ends[written] = end_with_others(builder, list, written, comma, close);
    for (size_t i = list->count; i-- > 0;) {
        for (size_t written = 0; written <= top; written++) {
            ending next = ends[SK_MIN(written + 1, top)];
            sk_rule rest =
                SK_CHOICE(builder, SK_SEQUENCE(builder, comma, next.entries), next.close);
            sk_rule with = written < counts.most ? SK_SEQUENCE(builder, list->entries[i].rule, rest)
                                                 : SK_NOTHING;
            if (list->entries[i].is_required)
                ends[written] = (ending){with, SK_NOTHING};
            else
                ends[written].entries = SK_CHOICE(builder, with, ends[written].entries);
        }
    }
    return SK_CHOICE(builder, SK_SEQUENCE(builder, space, ends[0].entries), ends[0].close);
}

sk_rule sk_compile_list(sk_compiler *compiler, const sk_entry_list *list) {
    sk_builder *builder = compiler->builder;
    sk_rule space = sk_build_space(builder), inside;
    sk_rule close = SK_SEQUENCE(builder, space, sk_build_literal(builder, list->closing));
    bool is_counted = list->counts.least || list->counts.most != SK_UNBOUNDED;
    if (compiler->source->lenient && !is_counted && list->count <= SK_MAX_UNORDERED) {
        sk_rule entries = sk_build_any_order(builder, list->entries, list->count, list->other,
                                             sk_build_comma(builder));
        inside = SK_SEQUENCE(builder, space, entries, close);
    } else {
        inside = in_given_order(compiler, list, close);
    }
    return sk_build_nested(builder,
                           SK_SEQUENCE(builder, sk_build_literal(builder, list->opening), inside));
}
