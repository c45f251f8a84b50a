#include "text/chat/chat.h"

#include <string.h>

#include "base/affix.h"
#include "text/chat/conversation.h"
#include "text/chat/turns.h"

saker_status sk_attachment_parse(const sk_attachment *file, json_object **object,
                                 saker_error *error) {
    *object = NULL;
    return file ? sk_json_parse(file->bytes, file->path, object, error) : SAKER_OK;
}

/* A token is a string, or an object with one under "content". Those that are known stay. */
static saker_status add_special_tokens(sk_chat *chat, json_object *settings, saker_error *error) {
    if (!json_object_is_type(settings, json_type_object))
        return SAKER_OK;
    json_object_object_foreach(settings, key, member) {
        json_object *content = sk_json_get(member, "content"), *token = content ? content : member;
        if (sk_ends_with(key, "_token") && json_object_is_type(token, json_type_string) &&
            !sk_json_get(chat->special_tokens, key))
            SK_TRY(sk_json_put(chat->special_tokens, key, json_object_get(token), error));
    }
    return SAKER_OK;
}

/* As in transformers, the map comes first only beside a config too old to list its added tokens. */
static saker_status read_special_tokens(sk_chat *chat, const sk_checkpoint *checkpoint,
                                        json_object *config, saker_error *error) {
    chat->special_tokens = json_object_new_object();
    if (!chat->special_tokens)
        return sk_fail_memory(error);
    SK_TRY(add_special_tokens(chat, sk_json_get(config, "extra_special_tokens"), error));
    if (sk_json_get(config, "added_tokens_decoder"))
        return add_special_tokens(chat, config, error);
    json_object *map;
    SK_TRY(sk_attachment_parse(sk_checkpoint_attachment(checkpoint, "special_tokens_map.json"),
                               &map, error));
    saker_status status = add_special_tokens(chat, map, error);
    json_object_put(map);
    SK_TRY(status);
    return add_special_tokens(chat, config, error);
}

static bool mentions(sk_bytes source, const char *word) {
    return memmem(source.data, source.size, word, strlen(word)) != NULL;
}

static void read_traits(sk_chat_template *target, sk_bytes source) {
    target->has_think_tags = mentions(source, SK_THINK_START) || mentions(source, SK_THINK_END);
    target->has_thinking =
        target->has_think_tags || mentions(source, "thinking") || mentions(source, "reasoning_");
    target->has_developer = mentions(source, "'developer'") || mentions(source, "\"developer\"");
    target->call_syntax = sk_call_syntax_detect(source);
}

static void compile(sk_chat_template *target, sk_bytes source, const char *path) {
    sk_template_free(target->compiled);
    *target = (sk_chat_template){.path = path};
    if (!source.size)
        sk_error_set(&target->problem, SAKER_ERROR_FORMAT, "it is empty");
    else if (sk_template_compile(source, &target->compiled, &target->problem) == SAKER_OK)
        read_traits(target, source);
}

static void compile_member(sk_chat_template *target, json_object *source, const char *path) {
    if (json_object_is_type(source, json_type_string)) {
        compile(target, sk_json_bytes(source), path);
    } else if (!target->path) {
        target->path = path;
        sk_error_set(&target->problem, SAKER_ERROR_FORMAT,
                     "\"chat_template\" must be a string, or a list of named templates with a "
                     "\"default\"; use --template to give another");
    }
}

static void compile_named(sk_chat *chat, json_object *list, const char *path) {
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        json_object *entry = json_object_array_get_idx(list, i);
        const char *name = json_object_get_string(sk_json_get(entry, "name"));
        if (name && strcmp(name, "default") == 0)
            compile_member(&chat->plain, sk_json_get(entry, "template"), path);
        else if (name && strcmp(name, "tool_use") == 0)
            compile_member(&chat->with_tools, sk_json_get(entry, "template"), path);
    }
}

saker_status sk_chat_open(const sk_checkpoint *checkpoint, sk_chat *chat, saker_error *error) {
    const sk_attachment *own_file = sk_checkpoint_attachment(checkpoint, "chat_template.jinja");
    const sk_attachment *config_file =
        sk_checkpoint_attachment(checkpoint, "tokenizer_config.json");
    json_object *config;
    SK_TRY(sk_attachment_parse(config_file, &config, error));
    json_object *stored = sk_json_get(config, "chat_template");
    if (own_file) {
        compile(&chat->plain, own_file->bytes, own_file->path);
    } else if (config_file && stored) {
        if (json_object_is_type(stored, json_type_array))
            compile_named(chat, stored, config_file->path);
        compile_member(&chat->plain, stored, config_file->path);
    }
    saker_status status = read_special_tokens(chat, checkpoint, config, error);
    json_object_put(config);
    return status;
}

void sk_chat_close(sk_chat *chat) {
    sk_template_free(chat->plain.compiled);
    sk_template_free(chat->with_tools.compiled);
    json_object_put(chat->special_tokens);
}

const sk_chat_template *sk_chat_choose(const sk_chat *chat, bool has_tools) {
    return has_tools && chat->with_tools.path ? &chat->with_tools : &chat->plain;
}

/* Copies, since the reference counts of json-c are not safe from several threads. */
static saker_status copy_special_tokens(const sk_chat *chat, json_object *variables,
                                        saker_error *error) {
    json_object_object_foreach(chat->special_tokens, key, token) {
        sk_bytes spelling = sk_json_bytes(token);
        json_object *copy = json_object_new_string_len(spelling.data, (int)spelling.size);
        SK_TRY(sk_json_put(variables, key, copy, error));
        sk_template_trust(copy);
    }
    return SAKER_OK;
}

static saker_status read_variables(const sk_chat *chat, sk_bytes conversation,
                                   sk_message_form *form, json_object *variables,
                                   saker_error *error) {
    SK_TRY(copy_special_tokens(chat, variables, error));
    json_object *parsed;
    SK_TRY(sk_json_parse(conversation, "the conversation", &parsed, error));
    saker_status status = sk_conversation_read(parsed, form, variables, error);
    json_object_put(parsed);
    return status;
}

saker_status sk_chat_template_check(const sk_chat_template *chosen, saker_error *error) {
    if (!chosen->path)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "the model has no chat template: use --raw for plain text, or give one "
                       "with --template");
    if (!chosen->compiled)
        return sk_fail(error, chosen->problem.status, "the chat template in %s: %s", chosen->path,
                       chosen->problem.message);
    return SAKER_OK;
}

static saker_status apply_template(const sk_chat *chat, json_object *variables, bool continues,
                                   sk_rendered *rendered, saker_error *error) {
    const sk_chat_template *chosen = sk_chat_choose(chat, sk_json_get(variables, "tools"));
    SK_TRY(sk_chat_template_check(chosen, error));
    SK_TRY(sk_fit_instructions(chosen, variables, error));
    SK_TRY(sk_fit_call_ids(chosen, variables, error));
    saker_status status = continues
                              ? sk_render_unfinished(chosen->compiled, variables, rendered, error)
                              : sk_template_render(chosen->compiled, variables, rendered, error);
    return sk_error_context(status, error, "the chat template in %s", chosen->path);
}

/* Sets `*applied` if the conversation was sound. */
static saker_status render(const sk_chat *chat, sk_bytes conversation, sk_message_form *form,
                           bool *applied, sk_rendered *rendered, saker_error *error) {
    json_object *variables = json_object_new_object();
    saker_status status = variables ? read_variables(chat, conversation, form, variables, error)
                                    : sk_fail_memory(error);
    *applied = status == SAKER_OK;
    if (*applied)
        status = apply_template(chat, variables, form->continues, rendered, error);
    json_object_put(variables);
    return status;
}

saker_status sk_chat_render(const sk_chat *chat, sk_bytes conversation, sk_rendered *rendered,
                            saker_error *error) {
    sk_message_form form = {0};
    bool applied;
    saker_status status = render(chat, conversation, &form, &applied, rendered, error);
    if (status != SAKER_ERROR_FORMAT || !applied)
        return status;
    /* Some templates add `content` or `arguments` to a string, and so fail on anything else. */
    for (form.wanted = 1; form.wanted <= SK_FORM_ALL; form.wanted++)
        if (!(form.wanted & ~form.found) &&
            render(chat, conversation, &form, &applied, rendered, NULL) == SAKER_OK)
            return SAKER_OK;
    return status;
}
