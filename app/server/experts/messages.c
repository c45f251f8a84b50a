#include "server/experts/messages.h"

#include <string.h>

#include "common/hash.h"

static size_t length_of(json_object *list) {
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

static json_object *member(json_object *object, const char *key) {
    return json_object_is_type(object, json_type_object) ? json_object_object_get(object, key)
                                                         : NULL;
}

static saker_text text_of(json_object *string) {
    if (!json_object_is_type(string, json_type_string))
        return (saker_text){"", 0};
    return (saker_text){json_object_get_string(string), (size_t)json_object_get_string_len(string)};
}

static bool has_role(json_object *message, const char *role) {
    return strcmp(text_of(member(message, "role")).data, role) == 0;
}

/* A content that is a string counts as one part. */
static size_t count_parts(json_object *message) {
    json_object *content = member(message, "content");
    return json_object_is_type(content, json_type_string) ? 1 : length_of(content);
}

static saker_text part_of(json_object *message, size_t index) {
    json_object *content = member(message, "content");
    return text_of(length_of(content) ? member(json_object_array_get_idx(content, index), "text")
                                      : content);
}

user_turns messages_find_turns(json_object *messages) {
    user_turns turns = {0};
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < length_of(messages); i++) {
        json_object *message = json_object_array_get_idx(messages, i);
        hash = hash_string(hash, text_of(member(message, "role")).data);
        for (size_t part = 0; part < count_parts(message); part++)
            hash = hash_string(hash, part_of(message, part).data);
        turns.ends_with_one = has_role(message, "user");
        if (!turns.ends_with_one)
            continue;
        memmove(turns.items + 1, turns.items, sizeof turns.items - sizeof *turns.items);
        turns.items[0] = (user_turn){message, hash};
        turns.count += turns.count < MESSAGES_MAX_TURNS;
    }
    return turns;
}

void messages_write_text(json_object *message, server_text *out) {
    for (size_t i = 0; i < count_parts(message); i++) {
        saker_text part = part_of(message, i);
        if (i > 0)
            text_append(out, "\n", 1);
        text_append(out, part.data, part.length);
    }
}

/* Many templates take only one system message. */
void messages_write_with_system(json_object *messages, const char *system, server_text *out) {
    json_object *first = length_of(messages) ? json_object_array_get_idx(messages, 0) : NULL;
    bool joins = has_role(first, "system") || has_role(first, "developer");
    server_text content = {0};
    text_printf(&content, "%s%s", system, joins ? "\n\n" : "");
    if (joins)
        messages_write_text(first, &content);
    text_json(out, "[{'role':'system','content':%.*s}", TEXT_ARGUMENTS(content));
    for (size_t i = joins; i < length_of(messages); i++)
        text_json(out, "%p", (void *)json_object_array_get_idx(messages, i));
    text_json(out, "]");
    out->failed |= content.failed;
    text_free(&content);
}
