/* Reads tokenizer.json into the source of an image. */
#include <string.h>

#include "base/arena.h"
#include "base/number.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/component.h"
#include "text/tokenizer/sources.h"

/* json-c ends a key at a NUL, and tokens are keys. So the NULs in keys are parsed as this
 * noncharacter, whose escape is as long as theirs. */
#define STAND_IN "\xef\xb7\x90"
#define STAND_IN_ESCAPE "\\ufdd0"
#define NUL_ESCAPE "\\u0000"

enum { ESCAPE_SIZE = sizeof NUL_ESCAPE - 1 };

typedef struct reader {
    json_object *root;
    bool hides_nuls;
    sk_image_source source;
    json_object *parts[3]; /* those taken out of the root, from which the source still borrows */
    sk_arena arena;
    saker_error *error;
} reader;

static bool contains(sk_bytes text, const char *part) {
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

/* Takes the text of a string, with more JSON and a NUL after it. Returns its closing quote. */
static char *hide_nuls_if_key(char *string) {
    char *end = string;
    while (*end && *end != '"')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    if (*end && end[1 + strspn(end + 1, " \t\r\n")] == ':')
        for (char *next = string; next < end; next += *next == '\\' ? 2 : 1)
            if (strncmp(next, NUL_ESCAPE, ESCAPE_SIZE) == 0)
                memcpy(next, STAND_IN_ESCAPE, ESCAPE_SIZE);
    return end;
}

static saker_status parse(reader *self, sk_bytes json, const char *name) {
    if (contains(json, NUL_ESCAPE)) {
        if (contains(json, STAND_IN) || contains(json, STAND_IN_ESCAPE) ||
            contains(json, "\\uFDD0"))
            return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED,
                           "%s: tokens with U+0000 and with U+FDD0 are not supported together",
                           name);
        char *copy = sk_arena_copy(&self->arena, json.data, json.size);
        if (!copy)
            return sk_fail_memory(self->error);
        for (char *next = copy; *next; next += *next != '\0')
            if (*next == '"')
                next = hide_nuls_if_key(next + 1);
        json.data = copy;
        self->hides_nuls = true;
    }
    return sk_json_parse(json, name, &self->root, self->error);
}

static saker_status read_key(reader *self, const char *key, sk_bytes *spelling) {
    *spelling = (sk_bytes){key, strlen(key)};
    if (!self->hides_nuls || !strstr(key, STAND_IN))
        return SAKER_OK;
    char *restored = sk_arena_alloc(&self->arena, spelling->size, 1);
    if (!restored)
        return sk_fail_memory(self->error);
    *spelling = (sk_bytes){restored, 0};
    for (; *key; spelling->size++) {
        if (strncmp(key, STAND_IN, strlen(STAND_IN)) == 0)
            key += strlen(STAND_IN);
        else
            restored[spelling->size] = *key++;
    }
    return SAKER_OK;
}

static saker_status read_vocabulary(reader *self, json_object *vocabulary) {
    if (!json_object_is_type(vocabulary, json_type_object))
        return sk_fail(self->error, SAKER_ERROR_FORMAT, "\"vocab\" must be an object");
    size_t count = 0;
    json_object_iter entry;
    json_object_object_foreachC(vocabulary, entry) {
        int id =
            json_object_is_type(entry.val, json_type_int) ? json_object_get_int(entry.val) : -1;
        if (id < 0 || id >= SK_IMAGE_MAX_TOKENS)
            return sk_fail(self->error, SAKER_ERROR_FORMAT,
                           "the id of \"%.60s\" must be a whole number from 0 to %d", entry.key,
                           SK_IMAGE_MAX_TOKENS - 1);
        count = SK_MAX(count, (size_t)id + 1);
    }
    sk_token_source *tokens = sk_arena_alloc(&self->arena, count + 1, sizeof *tokens);
    if (!tokens)
        return sk_fail_memory(self->error);
    json_object_object_foreachC(vocabulary, entry) {
        int id = json_object_get_int(entry.val);
        if (tokens[id].flags)
            return sk_fail(self->error, SAKER_ERROR_FORMAT, "two tokens have the id %d", id);
        tokens[id].flags = SK_TOKEN_IN_MODEL;
        SK_TRY(read_key(self, entry.key, &tokens[id].spelling));
    }
    self->source.vocabulary = tokens;
    self->source.vocabulary_count = count;
    return SAKER_OK;
}

static bool read_merge(json_object *entry, sk_merge_source *merge) {
    if (json_object_is_type(entry, json_type_string))
        return sk_merge_from_line(sk_component_bytes(entry), merge);
    if (!json_object_is_type(entry, json_type_array) || json_object_array_length(entry) != 2)
        return false;
    json_object *left = json_object_array_get_idx(entry, 0);
    json_object *right = json_object_array_get_idx(entry, 1);
    if (!json_object_is_type(left, json_type_string) ||
        !json_object_is_type(right, json_type_string))
        return false;
    *merge =
        (sk_merge_source){.left = sk_component_bytes(left), .right = sk_component_bytes(right)};
    return true;
}

static saker_status read_merges(reader *self, json_object *model) {
    json_object *list;
    SK_TRY(sk_component_list(model, "merges", &list, self->error));
    size_t count = json_object_array_length(list);
    sk_merge_source *merges = sk_arena_alloc(&self->arena, count + 1, sizeof *merges);
    if (!merges)
        return sk_fail_memory(self->error);
    self->source.merges = merges;
    for (size_t i = 0; i < count; i++) {
        json_object *entry = json_object_array_get_idx(list, i);
        if (json_object_is_type(entry, json_type_string) &&
            sk_has_prefix(sk_component_bytes(entry), (sk_bytes){"#version", 8}))
            continue; /* the heading of a merges.txt */
        if (!read_merge(entry, &merges[self->source.merge_count++]))
            return sk_fail(self->error, SAKER_ERROR_FORMAT, "merge %zu is not two tokens", i);
    }
    return SAKER_OK;
}

static saker_status read_added_token(json_object *entry, sk_token_source *token,
                                     saker_error *error) {
    static const struct {
        const char *key;
        uint8_t flag;
    } options[] = {
        {"special", SK_TOKEN_SPECIAL},         {"normalized", SK_TOKEN_NORMALIZED},
        {"single_word", SK_TOKEN_SINGLE_WORD}, {"lstrip", SK_TOKEN_LEFT_STRIP},
        {"rstrip", SK_TOKEN_RIGHT_STRIP},
    };
    token->flags = SK_TOKEN_ADDED;
    for (size_t i = 0; i < SK_COUNT(options); i++) {
        bool is_set = false;
        SK_TRY(sk_json_bool(entry, options[i].key, &is_set, error));
        token->flags |= is_set ? options[i].flag : 0;
    }
    return sk_component_text(entry, "content", &token->spelling, error);
}

static saker_status read_added_tokens(reader *self) {
    if (!sk_json_get(self->root, "added_tokens"))
        return SAKER_OK;
    json_object *list;
    SK_TRY(sk_component_list(self->root, "added_tokens", &list, self->error));
    size_t count = json_object_array_length(list);
    sk_token_source *tokens = sk_arena_alloc(&self->arena, count + 1, sizeof *tokens);
    if (!tokens)
        return sk_fail_memory(self->error);
    self->source.added = tokens;
    for (size_t i = 0; i < count; i++) {
        sk_token_source *token = &tokens[self->source.added_count];
        saker_status status =
            read_added_token(json_object_array_get_idx(list, i), token, self->error);
        SK_TRY(sk_error_context(status, self->error, "added_tokens[%zu]", i));
        self->source.added_count += token->spelling.size > 0;
    }
    return SAKER_OK;
}

static json_object *take_member(json_object *object, const char *key) {
    json_object *member = json_object_get(sk_json_get(object, key));
    json_object_object_del(object, key);
    return member;
}

static saker_status write_image(reader *self, sk_buffer *image) {
    SK_TRY(sk_bpe_check(self->root, self->error));
    json_object *model = sk_json_get(self->root, "model");
    SK_TRY(read_vocabulary(self, sk_json_get(model, "vocab")));
    SK_TRY(read_merges(self, model));
    SK_TRY(read_added_tokens(self));

    self->parts[0] = take_member(model, "vocab");
    self->parts[1] = take_member(model, "merges");
    self->parts[2] = take_member(self->root, "added_tokens");
    sk_bytes *pipeline = &self->source.pipeline;
    pipeline->data =
        json_object_to_json_string_length(self->root, JSON_C_TO_STRING_PLAIN, &pipeline->size);
    if (!pipeline->data)
        return sk_fail_memory(self->error);
    return sk_image_write(&self->source, image, self->error);
}

saker_status sk_image_from_json(sk_bytes json, const char *name, sk_buffer *image,
                                saker_error *error) {
    reader self = {.error = error};
    saker_status status = parse(&self, json, name);
    if (status == SAKER_OK)
        status = sk_error_context(write_image(&self, image), error, "%s", name);
    for (size_t i = 0; i < SK_COUNT(self.parts); i++)
        json_object_put(self.parts[i]);
    json_object_put(self.root);
    sk_arena_free(&self.arena);
    return status;
}
