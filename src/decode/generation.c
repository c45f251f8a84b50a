#include "decode/generation.h"

#include <stdlib.h>
#include <string.h>

/* An older caller's struct ends early. */
#define HAS_FIELD(generation, field) ((generation)->size > offsetof(saker_generation, field))

saker_status sk_generation_empty(saker_generation *generation, saker_error *error) {
    if (!generation || generation->size < offsetof(saker_generation, finish))
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "set the generation's size to its sizeof");
    sk_info_write(generation, &(saker_generation){0}, sizeof *generation);
    return SAKER_OK;
}

static saker_status copy_reply(const sk_transcript *transcript, saker_generation *result,
                               saker_error *error) {
    saker_token_span reply = sk_transcript_reply(transcript);
    sk_bytes text = sk_transcript_text(transcript, reply.count);
    result->text = calloc(text.size + 1, 1);
    result->tokens = calloc(reply.count + 1, sizeof *result->tokens);
    if (!result->text || !result->tokens)
        return sk_fail_memory(error);
    memcpy(result->text, text.data, text.size);
    memcpy(result->tokens, reply.tokens, reply.count * sizeof *reply.tokens);
    result->length = text.size;
    result->finish = transcript->finish;
    if (transcript->finish == SAKER_FINISH_STOP) {
        sk_bytes rest = {transcript->text.data + text.size, transcript->text.size - text.size};
        result->stop_index = sk_stops_index(&transcript->stops, rest);
    }
    return SAKER_OK;
}

static saker_status copy_scores(sk_decoded reply, saker_generation *result, saker_error *error) {
    if (HAS_FIELD(result, logprobs) && reply.reply_scores)
        SK_TRY(sk_scores_copy(reply.reply_scores, &result->logprobs, error));
    if (HAS_FIELD(result, prompt_logprobs) && reply.prompt_scores &&
        reply.prompt_scores->count == reply.transcript->prompt_count)
        SK_TRY(sk_scores_copy(reply.prompt_scores, &result->prompt_logprobs, error));
    return SAKER_OK;
}

saker_status sk_generation_write(sk_decoded reply, saker_generation figures,
                                 saker_generation *generation, saker_error *error) {
    saker_generation result = figures;
    result.size = generation->size;
    saker_status status = copy_reply(reply.transcript, &result, error);
    if (status == SAKER_OK)
        status = copy_scores(reply, &result, error);
    if (status != SAKER_OK)
        saker_generation_clear(&result);
    sk_info_write(generation, &result, sizeof result);
    return status;
}

void saker_generation_clear(saker_generation *generation) {
    if (!generation)
        return;
    free(generation->text);
    free(generation->tokens);
    if (HAS_FIELD(generation, logprobs))
        free(generation->logprobs);
    if (HAS_FIELD(generation, prompt_logprobs))
        free(generation->prompt_logprobs);
    sk_info_write(generation, &(saker_generation){0}, sizeof *generation);
}
