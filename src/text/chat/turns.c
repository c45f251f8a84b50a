#include "text/chat/turns.h"

#include <limits.h>
#include <string.h>

#include "base/hash.h"
#include "text/chat/conversation.h"

static bool has_role(json_object *message, const char *role) {
    return sk_json_is_text(sk_json_get(message, "role"), role);
}

static bool is_instruction(json_object *message) {
    return has_role(message, "system") || has_role(message, "developer");
}

static saker_status set_role(json_object *message, const char *role, saker_error *error) {
    SK_TRY(sk_json_put(message, "role", json_object_new_string(role), error));
    sk_template_trust(sk_json_get(message, "role"));
    return SAKER_OK;
}

static void append_content(sk_buffer *text, json_object *message) {
    sk_bytes bytes = sk_json_bytes(sk_json_get(message, "content"));
    sk_buffer_append(text, bytes.data, bytes.size);
}

/* Frees `text`. */
static saker_status set_content(json_object *message, sk_buffer *text, saker_error *error) {
    bool fits = !text->failed && text->size <= INT_MAX;
    json_object *content = fits ? json_object_new_string_len(text->data, (int)text->size) : NULL;
    sk_buffer_free(text);
    return sk_json_put(message, "content", content, error);
}

#define SAYS(role, content) "{\"role\": \"" role "\", \"content\": \"" content "\"}"
#define CONVERSATION(messages) "{\"messages\": [" messages "]}"

/* Tries the template on a small conversation, with the same other variables. `text` stays empty if
 * the template refuses. */
static saker_status probe(const sk_template *compiled, json_object *variables,
                          const char *conversation, sk_buffer *text, saker_error *error) {
    json_object *trial;
    SK_TRY(sk_json_parse((sk_bytes){conversation, strlen(conversation)}, "a probe", &trial, error));
    saker_status status = SAKER_OK;
    json_object_object_foreach(variables, key, member) {
        if (status == SAKER_OK && strcmp(key, "messages") != 0)
            status = sk_json_share(trial, key, member, error);
    }
    sk_rendered rendered = {0};
    if (status == SAKER_OK)
        status = sk_template_render(compiled, trial, &rendered, NULL);
    if (status == SAKER_OK)
        *text = rendered.text;
    else
        sk_buffer_free(&rendered.text);
    sk_buffer_free(&rendered.literal);
    json_object_put(trial);
    return status == SAKER_ERROR_MEMORY ? sk_fail_memory(error) : SAKER_OK;
}

static saker_status takes_first_system(const sk_template *compiled, json_object *variables,
                                       bool *takes, saker_error *error) {
    sk_buffer text = {0};
    SK_TRY(probe(compiled, variables, CONVERSATION(SAYS("system", "?") "," SAYS("user", "?")),
                 &text, error));
    *takes = text.size > 0;
    sk_buffer_free(&text);
    return SAKER_OK;
}

static saker_status keeps_later_system(const sk_template *compiled, json_object *variables,
                                       bool *keeps, saker_error *error) {
    /* clang-format off */
    static const char conversation[] = CONVERSATION(
        SAYS("user", "?") "," SAYS("assistant", "1st probe") ","
        SAYS("system", "2nd probe") "," SAYS("user", "?"));
    /* clang-format on */
    sk_buffer text = {0};
    SK_TRY(probe(compiled, variables, conversation, &text, error));
    const char *first = text.size ? strstr(text.data, "1st probe") : NULL;
    *keeps = first && strstr(first, "2nd probe");
    sk_buffer_free(&text);
    return SAKER_OK;
}

/* The end of the messages that become one with that at `start`. A preamble stays a system message.
 * Other system messages join the user's beside them, as some templates want turns to alternate. */
static size_t end_of_group(json_object *messages, size_t start, bool is_preamble) {
    json_object *last = json_object_array_get_idx(messages, start);
    for (size_t end = start + 1;; end++) {
        json_object *next = json_object_array_get_idx(messages, end);
        bool joins = is_instruction(next)
                         ? is_instruction(last) || has_role(last, "user")
                         : has_role(next, "user") && is_instruction(last) && !is_preamble;
        if (!joins)
            return end;
        last = next;
    }
}

static saker_status join_group(json_object *messages, size_t start, size_t end,
                               saker_error *error) {
    if (end == start + 1)
        return SAKER_OK;
    sk_buffer text = {0};
    for (size_t i = start; i < end; i++) {
        sk_buffer_append_text(&text, i > start ? "\n\n" : "");
        append_content(&text, json_object_array_get_idx(messages, i));
    }
    return set_content(json_object_array_get_idx(messages, start), &text, error);
}

static saker_status join_groups(json_object *messages, bool has_preamble, json_object *joined,
                                saker_error *error) {
    for (size_t start = 0, end; start < json_object_array_length(messages); start = end) {
        json_object *first = json_object_array_get_idx(messages, start);
        bool is_preamble = has_preamble && start == 0;
        end = end_of_group(messages, start, is_preamble);
        if (is_instruction(first) && !is_preamble)
            SK_TRY(set_role(first, "user", error));
        SK_TRY(join_group(messages, start, end, error));
        if (json_object_array_add(joined, first) != 0)
            return sk_fail_memory(error);
        json_object_get(first);
    }
    return SAKER_OK;
}

saker_status sk_fit_instructions(const sk_chat_template *chosen, json_object *variables,
                                 saker_error *error) {
    json_object *messages = sk_json_get(variables, "messages");
    bool has_later_system = false, is_kept = true;
    for (size_t i = 0; i < json_object_array_length(messages); i++) {
        json_object *message = json_object_array_get_idx(messages, i);
        if (!chosen->has_developer && has_role(message, "developer"))
            SK_TRY(set_role(message, "system", error));
        has_later_system |= i > 0 && is_instruction(message);
    }
    bool has_preamble = is_instruction(json_object_array_get_idx(messages, 0));
    if (has_preamble) {
        SK_TRY(takes_first_system(chosen->compiled, variables, &has_preamble, error));
        is_kept = has_preamble;
    }
    if (has_later_system && is_kept)
        SK_TRY(keeps_later_system(chosen->compiled, variables, &is_kept, error));
    if (is_kept)
        return SAKER_OK;
    json_object *joined = json_object_new_array();
    saker_status status =
        joined ? join_groups(messages, has_preamble, joined, error) : sk_fail_memory(error);
    if (status == SAKER_OK)
        status = sk_json_share(variables, "messages", joined, error);
    json_object_put(joined);
    return status;
}

/* A call and its result get the same id, and get it in every turn. */
static saker_status shorten_id(json_object *owner, const char *key, saker_error *error) {
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    sk_bytes given = sk_json_bytes(sk_json_get(owner, key));
    if (given.size == 0 || given.size == SK_CALL_ID_LENGTH)
        return SAKER_OK;
    char id[SK_CALL_ID_LENGTH];
    uint64_t hash = sk_hash(0, given.data, given.size);
    for (size_t i = 0; i < sizeof id; i++, hash /= sizeof digits - 1)
        id[i] = digits[hash % (sizeof digits - 1)];
    return sk_json_put(owner, key, json_object_new_string_len(id, sizeof id), error);
}

saker_status sk_fit_call_ids(const sk_chat_template *chosen, json_object *variables,
                             saker_error *error) {
    if (!chosen->call_syntax || !chosen->call_syntax->before_id)
        return SAKER_OK;
    json_object *messages = sk_json_get(variables, "messages");
    for (size_t i = 0; i < json_object_array_length(messages); i++) {
        json_object *message = json_object_array_get_idx(messages, i);
        json_object *calls = sk_json_get(message, "tool_calls");
        SK_TRY(shorten_id(message, "tool_call_id", error));
        for (size_t j = 0; calls && j < json_object_array_length(calls); j++)
            SK_TRY(shorten_id(json_object_array_get_idx(calls, j), "id", error));
    }
    return SAKER_OK;
}

static const char *find_last(const sk_buffer *text, const char *word) {
    size_t size = strlen(word);
    for (size_t end = text->size; end >= size; end--)
        if (memcmp(text->data + end - size, word, size) == 0)
            return text->data + end - size;
    return NULL;
}

saker_status sk_render_unfinished(const sk_template *compiled, json_object *variables,
                                  sk_rendered *rendered, saker_error *error) {
    /* The space after the mark shows whether the template trims the content. */
    static const char mark[] = "END_OF_UNFINISHED_MESSAGE";
    json_object *messages = sk_json_get(variables, "messages");
    json_object *last = json_object_array_get_idx(messages, json_object_array_length(messages) - 1);
    sk_buffer content = {0};
    append_content(&content, last);
    sk_buffer_printf(&content, "%s ", mark);
    SK_TRY(set_content(last, &content, error));
    SK_TRY(sk_template_render(compiled, variables, rendered, error));

    const char *found = find_last(&rendered->text, mark);
    if (!found)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "it leaves out the last message, so that cannot be continued");
    size_t size = (size_t)(found - rendered->text.data);
    bool trims = found[sizeof mark - 1] != ' ';
    while (trims && size && rendered->literal.data[size - 1] &&
           sk_is_blank(rendered->text.data[size - 1]))
        size--;
    sk_buffer_truncate(&rendered->text, size);
    sk_buffer_truncate(&rendered->literal, size);
    return SAKER_OK;
}
