#include "decode/transcript.h"

#include <stdlib.h>
#include <string.h>

#include "text/text.h"

static void take_tokenizer(sk_transcript *transcript, const saker_tokenizer *tokenizer) {
    saker_tokenizer_info info = {.size = sizeof info};
    saker_tokenizer_describe(tokenizer, &info);
    transcript->tokenizer = sk_text_tokenizer(tokenizer);
    transcript->end_tokens = (saker_token_span){info.end_tokens, info.end_token_count};
}

saker_status sk_transcript_init(sk_transcript *transcript, const saker_generate_options *options,
                                const saker_tokenizer *tokenizer, saker_token_span prompt,
                                sk_arena *arena, saker_error *error) {
    const void *spelled = sk_arena_copy(arena, options->spelled_tokens,
                                        options->spelled_token_count * sizeof(saker_token));
    *transcript = (sk_transcript){.spelled_tokens = {spelled, options->spelled_token_count},
                                  .max_tokens = (size_t)options->max_tokens,
                                  .ignore_eos = options->ignore_eos};
    if (!spelled || !SK_RESERVE(transcript->marks, transcript->mark_capacity, 1) ||
        !SK_RESERVE(transcript->tokens.items, transcript->tokens.capacity, prompt.count))
        return sk_fail_memory(error);
    if (tokenizer)
        take_tokenizer(transcript, tokenizer);
    memcpy(transcript->tokens.items, prompt.tokens, prompt.count * sizeof *prompt.tokens);
    transcript->tokens.count = transcript->prompt_count = prompt.count;
    transcript->marks[0] = (sk_text_mark){.detokenizer.started = options->continues_text};
    return sk_stops_init(&transcript->stops, options->stop, options->stop_count, error);
}

void sk_transcript_free(sk_transcript *transcript) {
    sk_stops_free(&transcript->stops);
    sk_buffer_free(&transcript->text);
    free(transcript->tokens.items);
    free(transcript->marks);
}

static sk_text_mark *latest_mark(const sk_transcript *transcript) {
    return &transcript->marks[sk_transcript_reply(transcript).count];
}

/* Works out how much of the text is certain. A reply that ends holds nothing back. */
static saker_status settle_text(sk_transcript *transcript, saker_error *error) {
    SK_TRY(sk_buffer_status(&transcript->text, error));
    sk_text_mark *now = latest_mark(transcript);
    now->size = transcript->text.size;
    if (sk_stops_scan(&transcript->stops, (sk_bytes){transcript->text.data, now->size},
                      &now->certain))
        transcript->finish = SAKER_FINISH_STOP;
    else if (transcript->finish)
        now->certain = now->size;
    return SAKER_OK;
}

saker_status sk_transcript_end(sk_transcript *transcript, saker_finish finish, saker_error *error) {
    transcript->finish = finish;
    sk_detokenize_finish(&latest_mark(transcript)->detokenizer, &transcript->text);
    return settle_text(transcript, error);
}

saker_status sk_transcript_add(sk_transcript *transcript, saker_token token, saker_error *error) {
    size_t count = sk_transcript_reply(transcript).count + 1;
    if (!SK_RESERVE(transcript->marks, transcript->mark_capacity, count + 1))
        return sk_fail_memory(error);
    SK_TRY(sk_token_list_add(&transcript->tokens, token, error));
    sk_text_mark *now = &transcript->marks[count];
    *now = now[-1];
    if (!transcript->ignore_eos && sk_span_has(transcript->end_tokens, token))
        return sk_transcript_end(transcript, SAKER_FINISH_END, error);

    now->detokenizer.skip_special = !sk_span_has(transcript->spelled_tokens, token);
    if (transcript->tokenizer)
        sk_detokenize(transcript->tokenizer, &now->detokenizer, token, &transcript->text);
    if (count == transcript->max_tokens)
        return sk_transcript_end(transcript, SAKER_FINISH_LENGTH, error);
    return settle_text(transcript, error);
}

void sk_transcript_rewind(sk_transcript *transcript, size_t position) {
    transcript->tokens.count = transcript->prompt_count + position;
    transcript->finish = 0;
    sk_buffer_truncate(&transcript->text, transcript->marks[position].size);
}

static sk_bytes text_between(const sk_transcript *transcript, size_t start, size_t end) {
    return start < end ? (sk_bytes){transcript->text.data + start, end - start} : (sk_bytes){"", 0};
}

sk_bytes sk_transcript_latest(const sk_transcript *transcript) {
    const sk_text_mark *now = latest_mark(transcript);
    return text_between(transcript, now[-1].size, transcript->finish ? now->certain : now->size);
}

sk_bytes sk_transcript_text(const sk_transcript *transcript, size_t count) {
    return text_between(transcript, 0, transcript->marks[count].certain);
}
