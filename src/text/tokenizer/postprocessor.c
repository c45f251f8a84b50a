#include "text/tokenizer/postprocessor.h"

#include <stdlib.h>
#include <string.h>

#include "text/tokenizer/component.h"

enum { MAX_TEMPLATE_TOKENS = 1024 }; /* on each side of the text */

typedef struct reader {
    sk_postprocessor *postprocessor;
    int32_t token_count;
    size_t sequence_count; /* places for the text, so far */
} reader;

static saker_status read_special(reader *self, json_object *component, json_object *special,
                                 saker_error *error) {
    sk_token_list *side =
        self->sequence_count ? &self->postprocessor->after : &self->postprocessor->before;
    sk_bytes name;
    SK_TRY(sk_component_text(special, "id", &name, error));
    json_object *ids, *entry = sk_json_get(sk_json_get(component, "special_tokens"), name.data);
    if (!entry)
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"special_tokens\" lacks \"%.60s\"", name.data);
    SK_TRY(sk_component_list(entry, "ids", &ids, error));
    for (size_t i = 0; i < json_object_array_length(ids); i++) {
        json_object *id = json_object_array_get_idx(ids, i);
        saker_token token = json_object_is_type(id, json_type_int) ? json_object_get_int(id) : -1;
        if (token < 0 || token >= self->token_count)
            return sk_fail(error, SAKER_ERROR_FORMAT, "\"%.60s\" has an id outside the vocabulary",
                           name.data);
        if (side->count == MAX_TEMPLATE_TOKENS)
            return sk_fail(error, SAKER_ERROR_LIMIT, "it is limited to %d tokens a side",
                           MAX_TEMPLATE_TOKENS);
        SK_TRY(sk_token_list_add(side, token, error));
    }
    return SAKER_OK;
}

static saker_status read_component(void *stage, const char *type, json_object *component,
                                   saker_error *error) {
    reader *self = stage;
    if (strcmp(type, "ByteLevel") == 0)
        return SAKER_OK; /* it only moves offsets */
    if (strcmp(type, "TemplateProcessing") != 0)
        return sk_component_unknown(error);
    json_object *pieces;
    SK_TRY(sk_component_list(component, "single", &pieces, error));
    for (size_t i = 0; i < json_object_array_length(pieces); i++) {
        json_object *piece = json_object_array_get_idx(pieces, i);
        if (sk_json_get(piece, "Sequence"))
            self->sequence_count++;
        else
            SK_TRY(read_special(self, component, sk_json_get(piece, "SpecialToken"), error));
    }
    if (self->sequence_count != 1)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "only one template, with the text in it once, is supported");
    return SAKER_OK;
}

saker_status sk_postprocessor_read(json_object *pipeline, int32_t token_count,
                                   sk_postprocessor *postprocessor, saker_error *error) {
    reader self = {postprocessor, token_count, 0};
    return sk_components_read(pipeline, "post_processor", "processors", read_component, &self,
                              error);
}

void sk_postprocessor_free(sk_postprocessor *postprocessor) {
    free(postprocessor->before.items);
    free(postprocessor->after.items);
}

saker_status sk_postprocess(const sk_postprocessor *postprocessor, sk_token_list *tokens,
                            size_t start, saker_error *error) {
    const sk_token_list *before = &postprocessor->before;
    size_t count = tokens->count - start, size = before->count * sizeof *before->items;
    if (size &&
        (count < before->count || memcmp(tokens->items + start, before->items, size) != 0)) {
        if (!SK_RESERVE(tokens->items, tokens->capacity, tokens->count + before->count))
            return sk_fail_memory(error);
        saker_token *first = tokens->items + start;
        memmove(first + before->count, first, count * sizeof *first);
        memcpy(first, before->items, size);
        tokens->count += before->count;
    }
    for (size_t i = 0; i < postprocessor->after.count; i++)
        SK_TRY(sk_token_list_add(tokens, postprocessor->after.items[i], error));
    return SAKER_OK;
}
