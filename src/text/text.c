#include "text/text.h"

#include <stdlib.h>

#include "base/hash.h"
#include "format/cache.h"
#include "text/chat/conversation.h"
#include "text/tokenizer/image.h"

struct saker_tokenizer {
    sk_checkpoint *own_checkpoint; /* NULL if the checkpoint is borrowed */
    sk_bytes image;                /* in the checkpoint, or in one of the next two */
    sk_checkpoint *cached;
    sk_buffer built;
    sk_tokenizer *tokenizer;
    sk_chat chat;
    sk_token_list end_tokens;
};

typedef struct image_job {
    const sk_attachment *source;
    sk_buffer *image;
    bool source_is_bad;
} image_job;

static saker_status build_image(image_job *job, saker_error *error) {
    if (job->image->size)
        return SAKER_OK;
    saker_status status =
        sk_tokenizer_build(job->source->bytes, job->source->path, job->image, error);
    job->source_is_bad = status != SAKER_OK;
    return status;
}

static saker_status fill_cache(void *context, sk_packed_writer *writer, saker_error *error) {
    image_job *job = context;
    SK_TRY(build_image(job, error));
    return sk_packed_add_attachment(writer, SK_TOKENIZER_IMAGE,
                                    (sk_bytes){job->image->data, job->image->size}, error);
}

static saker_status open_image(saker_tokenizer *text, sk_bytes image, const char *path,
                               saker_error *error) {
    text->image = image;
    return sk_tokenizer_open(image, path, &text->tokenizer, error);
}

/* The cache only saves time, so one that cannot be written or read is passed over. */
static saker_status open_through_cache(saker_tokenizer *text, const sk_attachment *source,
                                       saker_error *error) {
    image_job job = {source, &text->built, false};
    sk_cache_request request = {.source = source->path,
                                .variant = "tokenizer",
                                .key = sk_mix(source->identity) ^ SK_IMAGE_VERSION,
                                .parts = SK_ATTACHMENTS_ONLY,
                                .fill = fill_cache,
                                .context = &job};
    saker_status status = sk_cache_get(&request, &text->cached, error);
    if (job.source_is_bad)
        return status;
    const sk_attachment *kept =
        status == SAKER_OK ? sk_checkpoint_attachment(text->cached, SK_TOKENIZER_IMAGE) : NULL;
    if (kept && open_image(text, kept->bytes, source->path, error) == SAKER_OK) {
        sk_buffer_free(&text->built);
        return SAKER_OK;
    }
    SK_TRY(build_image(&job, error));
    return open_image(text, (sk_bytes){text->built.data, text->built.size}, source->path, error);
}

static saker_status open_tokenizer(saker_tokenizer *text, const sk_checkpoint *checkpoint,
                                   saker_error *error) {
    const sk_attachment *source = sk_checkpoint_attachment(checkpoint, "tokenizer.json");
    if (source)
        return open_through_cache(text, source, error);
    const sk_attachment *stored = sk_checkpoint_attachment(checkpoint, SK_TOKENIZER_IMAGE);
    if (stored)
        return open_image(text, stored->bytes, stored->path, error);
    return sk_fail(error, SAKER_ERROR_IO, "%s has no tokenizer.json: give one with --tokenizer",
                   sk_checkpoint_path(checkpoint));
}

static saker_status add_end_token(sk_token_list *ends, saker_token token, saker_error *error) {
    enum { MAX_END_TOKENS = 4096 };
    for (size_t i = 0; i < ends->count; i++)
        if (ends->items[i] == token)
            return SAKER_OK;
    if (ends->count == MAX_END_TOKENS)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a model is limited to %d end tokens",
                       MAX_END_TOKENS);
    if (!SK_RESERVE(ends->items, ends->capacity, ends->count + 1))
        return sk_fail_memory(error);
    ends->items[ends->count++] = token;
    return SAKER_OK;
}

/* Some configs write -1 for no token. */
static saker_status read_end_tokens(sk_token_list *ends, const json_object *config,
                                    saker_error *error) {
    json_object *ids = sk_json_get(config, "eos_token_id");
    bool is_list = json_object_is_type(ids, json_type_array);
    size_t count = is_list ? json_object_array_length(ids) : ids != NULL;
    for (size_t i = 0; i < count; i++) {
        json_object *id = is_list ? json_object_array_get_idx(ids, i) : ids;
        int64_t number = json_object_get_int64(id);
        if (!json_object_is_type(id, json_type_int) || number > INT32_MAX)
            return sk_fail(error, SAKER_ERROR_FORMAT,
                           "\"eos_token_id\" must be a token id or a list of them");
        if (number >= 0)
            SK_TRY(add_end_token(ends, (saker_token)number, error));
    }
    return SAKER_OK;
}

static saker_status read_end_tokens_of(sk_token_list *ends, const sk_attachment *file,
                                       saker_error *error) {
    if (!file)
        return SAKER_OK;
    json_object *config;
    SK_TRY(sk_attachment_parse(file, &config, error));
    saker_status status = read_end_tokens(ends, config, error);
    if (status == SAKER_OK)
        status = read_end_tokens(ends, sk_json_get(config, "text_config"), error);
    json_object_put(config);
    return sk_error_context(status, error, "%s", file->path);
}

static saker_status open_parts(saker_tokenizer *text, const sk_checkpoint *checkpoint,
                               saker_error *error) {
    SK_TRY(open_tokenizer(text, checkpoint, error));
    SK_TRY(sk_chat_open(checkpoint, &text->chat, error));
    sk_token_list *ends = &text->end_tokens;
    SK_TRY(read_end_tokens_of(ends, sk_checkpoint_attachment(checkpoint, "config.json"), error));
    SK_TRY(read_end_tokens_of(ends, sk_checkpoint_attachment(checkpoint, "generation_config.json"),
                              error));
    json_object *named = sk_json_get(text->chat.special_tokens, "eos_token");
    saker_token token = named ? sk_tokenizer_find(text->tokenizer, sk_json_bytes(named)) : -1;
    return token < 0 ? SAKER_OK : add_end_token(ends, token, error);
}

saker_status sk_text_open(const sk_checkpoint *checkpoint, saker_tokenizer **text,
                          saker_error *error) {
    *text = calloc(1, sizeof **text);
    if (!*text)
        return sk_fail_memory(error);
    saker_status status = open_parts(*text, checkpoint, error);
    if (status != SAKER_OK) {
        saker_tokenizer_free(*text);
        *text = NULL;
    }
    return status;
}

const sk_tokenizer *sk_text_tokenizer(const saker_tokenizer *text) {
    return text->tokenizer;
}

const sk_chat *sk_text_chat(const saker_tokenizer *text) {
    return &text->chat;
}

sk_bytes sk_text_image(const saker_tokenizer *text) {
    return text->image;
}

static saker_status open_with(sk_checkpoint *checkpoint, const saker_tokenizer_options *options,
                              saker_tokenizer **tokenizer, saker_error *error) {
    SK_TRY(sk_checkpoint_attach(checkpoint, "tokenizer.json", options->tokenizer_file, error));
    SK_TRY(sk_checkpoint_attach(checkpoint, "chat_template.jinja", options->template_file, error));
    return sk_text_open(checkpoint, tokenizer, error);
}

saker_status saker_tokenizer_load(const char *path, const saker_tokenizer_options *options,
                                  saker_tokenizer **tokenizer, saker_error *error) {
    *tokenizer = NULL;
    saker_tokenizer_options chosen;
    SK_TRY(sk_options_read(&chosen, sizeof chosen, options, error));
    if (!path && !chosen.tokenizer_file)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "a model or a tokenizer file is needed");
    sk_checkpoint *checkpoint;
    SK_TRY(sk_checkpoint_open(path, SK_ATTACHMENTS_ONLY, &checkpoint, error));
    saker_status status = open_with(checkpoint, &chosen, tokenizer, error);
    if (status == SAKER_OK)
        (*tokenizer)->own_checkpoint = checkpoint;
    else
        sk_checkpoint_close(checkpoint);
    return status;
}

void saker_tokenizer_free(saker_tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    free(tokenizer->end_tokens.items);
    sk_chat_close(&tokenizer->chat);
    sk_tokenizer_close(tokenizer->tokenizer);
    sk_buffer_free(&tokenizer->built);
    sk_checkpoint_close(tokenizer->cached);
    sk_checkpoint_close(tokenizer->own_checkpoint);
    free(tokenizer);
}

void saker_tokenizer_describe(const saker_tokenizer *tokenizer, saker_tokenizer_info *info) {
    const sk_chat_template *plain = sk_chat_choose(&tokenizer->chat, false);
    const sk_template *for_tools = sk_chat_choose(&tokenizer->chat, true)->compiled;
    saker_tokenizer_info ours = {
        .token_count = sk_tokenizer_count(tokenizer->tokenizer),
        .end_tokens = tokenizer->end_tokens.items,
        .end_token_count = tokenizer->end_tokens.count,
        .has_template = plain->path != NULL,
        .template_has_tools = for_tools && sk_template_reads(for_tools, "tools"),
        .template_has_thinking = plain->has_thinking,
    };
    sk_info_write(info, &ours, sizeof ours);
}
