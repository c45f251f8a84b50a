#include "decode/decoder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "decode/bans.h"
#include "decode/checks.h"
#include "decode/grammar/matcher.h"
#include "decode/penalties.h"
#include "decode/repeats.h"
#include "decode/sampler.h"

/* After this many choices from one row's logits the row is asked for again, so that a search holds
 * up neither the other replies of a step nor a cancellation. */
enum { CHOICES_A_STEP = 32 };

struct sk_decoder {
    saker_generate_options options; /* without its arrays, which are the caller's */
    int32_t vocabulary;
    sk_arena arena;

    sk_transcript transcript;
    sk_scores prompt_scores, reply_scores;
    size_t settled; /* tokens of the reply that no ban will take back */

    sk_penalties penalties;
    sk_repeats repeats;
    sk_sampler *sampler;
    sk_bans *bans;               /* NULL without banned phrases */
    sk_grammar_matcher *matcher; /* NULL without a grammar */

    sk_token_list forced;
    float *own_logits;   /* [vocabulary], the model's, while the reply is scored */
    float *fresh_logits; /* [vocabulary], those that repeat no n-gram */
};

static size_t reply_count(const sk_decoder *decoder) {
    return sk_transcript_reply(&decoder->transcript).count;
}

static float *copy_logits(const sk_decoder *decoder, float *copy, const float *logits) {
    return memcpy(copy, logits, (size_t)decoder->vocabulary * sizeof *logits);
}

static void rewind_to(sk_decoder *decoder, size_t position) {
    saker_token_span reply = sk_transcript_reply(&decoder->transcript);
    while (reply.count > position)
        sk_penalties_forget(&decoder->penalties, reply.tokens[--reply.count]);
    sk_transcript_rewind(&decoder->transcript, position);
    if (decoder->matcher)
        sk_grammar_rewind(decoder->matcher, position);
    decoder->reply_scores.count = SK_MIN(decoder->reply_scores.count, position);
}

/* Sets `*banned` if the token completes a banned phrase. */
static saker_status append(sk_decoder *decoder, saker_token token, sk_token_origin origin,
                           bool *banned, saker_error *error) {
    SK_TRY(sk_transcript_add(&decoder->transcript, token, error));
    sk_penalties_remember(&decoder->penalties, token);
    if (decoder->matcher && !decoder->transcript.finish)
        SK_TRY(sk_grammar_accept(decoder->matcher, token, error));
    return decoder->bans ? sk_bans_read(decoder->bans, origin, banned, error) : SAKER_OK;
}

/* Stops before a banned token, where the model may find another split of the same text. */
static saker_status append_forced(sk_decoder *decoder, bool *banned, saker_error *error) {
    if (!decoder->matcher || *banned || decoder->transcript.finish)
        return SAKER_OK;
    decoder->forced.count = 0;
    SK_TRY(sk_grammar_forced(decoder->matcher, &decoder->forced, error));
    for (size_t i = 0; i < decoder->forced.count && !*banned && !decoder->transcript.finish; i++) {
        if (sk_penalties_forbid(&decoder->penalties, decoder->forced.items[i]))
            break;
        SK_TRY(append(decoder, decoder->forced.items[i], SK_FORCED, banned, error));
    }
    return SAKER_OK;
}

static saker_status take_back_phrase(sk_decoder *decoder, saker_error *error) {
    size_t position;
    SK_TRY(sk_bans_blame(decoder->bans, &position, error));
    rewind_to(decoder, position);
    return SAKER_OK;
}

static saker_status leave_dead_end(sk_decoder *decoder, saker_error *error) {
    if (!decoder->bans)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "no token can be chosen: each is forbidden, or its logit is NaN");
    size_t position;
    SK_TRY(sk_bans_back_out(decoder->bans, &position, error));
    rewind_to(decoder, position);
    return SAKER_OK;
}

static void settle(sk_decoder *decoder) {
    decoder->settled = decoder->bans ? sk_bans_settle(decoder->bans) : reply_count(decoder);
}

static bool allows_end(const sk_decoder *decoder, const float *logits) {
    saker_token_span ends = decoder->transcript.end_tokens;
    for (size_t i = 0; i < ends.count; i++)
        if (ends.tokens[i] < decoder->vocabulary && logits[ends.tokens[i]] > -INFINITY)
            return true;
    return false;
}

/* After a rewind all numbers are new, since the old ones are known to lead to a banned phrase. The
 * count of rewinds follows from the tokens chosen alone, never from which rows ran. */
static uint64_t draw_number(const sk_decoder *decoder) {
    uint64_t retries = decoder->bans ? sk_bans_retries(decoder->bans) : 0;
    return retries << 32 | reply_count(decoder);
}

/* Prefers a token that repeats no n-gram; an end token never does. -1 if none is allowed. */
static saker_token choose(sk_decoder *decoder, const float *logits) {
    if (decoder->fresh_logits) {
        float *fresh = copy_logits(decoder, decoder->fresh_logits, logits);
        sk_repeats_apply(&decoder->repeats, sk_transcript_reply(&decoder->transcript), fresh);
        saker_token_span ends = decoder->transcript.end_tokens;
        for (size_t i = 0; i < ends.count; i++)
            if (ends.tokens[i] < decoder->vocabulary)
                fresh[ends.tokens[i]] = logits[ends.tokens[i]];
        saker_token token = sk_sampler_choose(decoder->sampler, fresh, draw_number(decoder));
        if (token >= 0)
            return token;
    }
    return sk_sampler_choose(decoder->sampler, logits, draw_number(decoder));
}

/* Chooses again from the same logits for as long as bans lead back to this position. */
static saker_status choose_and_append(sk_decoder *decoder, float *logits, saker_error *error) {
    size_t position = reply_count(decoder);
    for (int tries = 0; tries < CHOICES_A_STEP && reply_count(decoder) == position; tries++) {
        if (decoder->bans)
            sk_bans_apply(decoder->bans, logits);
        saker_token token = choose(decoder, logits);
        if (token < 0)
            return leave_dead_end(decoder, error);
        bool banned = false;
        sk_token_origin origin = allows_end(decoder, logits) ? SK_CHOSEN_OVER_END : SK_CHOSEN;
        SK_TRY(append(decoder, token, origin, &banned, error));
        SK_TRY(append_forced(decoder, &banned, error));
        if (banned)
            SK_TRY(take_back_phrase(decoder, error));
    }
    return SAKER_OK;
}

static saker_status extend(sk_decoder *decoder, float *logits, saker_error *error) {
    const saker_generate_options *options = &decoder->options;
    const sk_token_list *tokens = &decoder->transcript.tokens;
    if (options->on_logits)
        options->on_logits(options->user, tokens->items, tokens->count, logits);
    sk_penalties_apply(&decoder->penalties, logits);
    if (decoder->matcher) {
        if (sk_grammar_is_complete(decoder->matcher) && !allows_end(decoder, logits))
            return sk_transcript_end(&decoder->transcript, SAKER_FINISH_END, error);
        SK_TRY(sk_grammar_mask(decoder->matcher, logits, error));
    }
    return choose_and_append(decoder, logits, error);
}

static bool prompt_is_unscored(const sk_decoder *decoder) {
    return decoder->options.prompt_logprobs &&
           decoder->prompt_scores.count < decoder->transcript.prompt_count;
}

static bool reply_is_unscored(const sk_decoder *decoder) {
    return decoder->options.logprobs && decoder->reply_scores.count < reply_count(decoder);
}

static saker_status score(const sk_decoder *decoder, sk_scores *scores, const saker_token *tokens,
                          const float *logits, saker_error *error) {
    return sk_scores_add(scores, tokens[scores->count], logits, decoder->vocabulary, error);
}

saker_status sk_decoder_feed(sk_decoder *decoder, float *logits, saker_error *error) {
    const sk_transcript *transcript = &decoder->transcript;
    if (prompt_is_unscored(decoder))
        return score(decoder, &decoder->prompt_scores, transcript->tokens.items, logits, error);
    const float *own_logits = logits;
    if (!reply_is_unscored(decoder)) {
        if (decoder->options.logprobs)
            own_logits = copy_logits(decoder, decoder->own_logits, logits);
        SK_TRY(extend(decoder, logits, error));
        settle(decoder);
    }
    if (!reply_is_unscored(decoder))
        return SAKER_OK;
    return score(decoder, &decoder->reply_scores, sk_transcript_reply(transcript).tokens,
                 own_logits, error);
}

size_t sk_decoder_awaited(const sk_decoder *decoder, size_t start) {
    const sk_transcript *transcript = &decoder->transcript;
    size_t last = transcript->tokens.count - 1;
    if (prompt_is_unscored(decoder) && start + 1 < transcript->prompt_count)
        return SK_MAX(start, decoder->prompt_scores.count - 1);
    if (reply_is_unscored(decoder) && start < last)
        return SK_MAX(start, transcript->prompt_count + decoder->reply_scores.count - 1);
    return transcript->finish || start > last ? SK_AWAITS_NOTHING : last;
}

saker_status sk_decoder_cancel(sk_decoder *decoder, size_t count, saker_error *error) {
    sk_transcript *transcript = &decoder->transcript;
    if (count > 0 && count == reply_count(decoder) && transcript->finish)
        return SAKER_OK;
    rewind_to(decoder, count);
    decoder->settled = count;
    /* An unfinished character ends as U+FFFD, unless that is banned. */
    sk_detokenizer *detokenizer = &transcript->marks[count].detokenizer;
    if (decoder->bans &&
        sk_bans_would_match(decoder->bans, count, (sk_bytes){"\uFFFD\uFFFD\uFFFD", 9}))
        detokenizer->pending_size = 0;
    return sk_transcript_end(transcript, SAKER_FINISH_CANCELLED, error);
}

sk_decoded sk_decoder_state(const sk_decoder *decoder) {
    sk_decoded state = {.transcript = &decoder->transcript, .final_count = decoder->settled};
    if (decoder->options.prompt_logprobs)
        state.prompt_scores = &decoder->prompt_scores;
    if (decoder->options.logprobs) {
        state.reply_scores = &decoder->reply_scores;
        state.final_count = SK_MIN(decoder->settled, decoder->reply_scores.count);
    }
    return state;
}

static saker_status allocate_logits(sk_decoder *decoder, float **logits, saker_error *error) {
    *logits = sk_arena_alloc(&decoder->arena, decoder->vocabulary, sizeof **logits);
    return *logits ? SAKER_OK : sk_fail_memory(error);
}

static saker_status make_parts(sk_decoder *decoder, const saker_tokenizer *tokenizer,
                               saker_token_span prompt, saker_error *error) {
    const saker_generate_options *options = &decoder->options;
    int32_t vocabulary = decoder->vocabulary;
    sk_arena *arena = &decoder->arena;
    SK_TRY(sk_sampler_create(options, vocabulary, &decoder->sampler, error));
    SK_TRY(sk_transcript_init(&decoder->transcript, options, tokenizer, prompt, arena, error));
    SK_TRY(sk_penalties_init(&decoder->penalties, options, prompt, vocabulary, arena, error));
    SK_TRY(sk_repeats_init(&decoder->repeats, options, arena, error));
    if (options->no_repeat)
        SK_TRY(allocate_logits(decoder, &decoder->fresh_logits, error));
    if (options->logprobs)
        SK_TRY(allocate_logits(decoder, &decoder->own_logits, error));
    if (options->banned_phrase_count)
        SK_TRY(sk_bans_create(options, &decoder->transcript, vocabulary, &decoder->bans, error));
    if (!options->grammar)
        return SAKER_OK;
    if (sk_grammar_tokenizer(options->grammar) != tokenizer)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "the grammar was not made for the model's tokenizer");
    return sk_grammar_matcher_create(options->grammar, vocabulary, &decoder->matcher, error);
}

/* Does all that needs no logits. */
static saker_status begin(sk_decoder *decoder, saker_error *error) {
    const saker_generate_options *options = &decoder->options;
    sk_scores none = {.top_count = (size_t)SK_MIN(options->top_logprobs, decoder->vocabulary)};
    decoder->prompt_scores = decoder->reply_scores = none;
    if (options->prompt_logprobs)
        SK_TRY(
            score(decoder, &decoder->prompt_scores, decoder->transcript.tokens.items, NULL, error));
    if (options->prompt_only)
        return sk_transcript_end(&decoder->transcript, SAKER_FINISH_LENGTH, error);
    bool banned = false;
    SK_TRY(append_forced(decoder, &banned, error));
    if (banned)
        SK_TRY(take_back_phrase(decoder, error));
    settle(decoder);
    return SAKER_OK;
}

saker_status sk_decoder_create(const saker_generate_options *options,
                               const saker_tokenizer *tokenizer, int32_t vocabulary,
                               saker_token_span prompt, sk_decoder **decoder, saker_error *error) {
    *decoder = NULL;
    if (prompt.count == 0)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the prompt has no tokens");
    SK_TRY(sk_check_tokens("the prompt", prompt, vocabulary, error));
    SK_TRY(sk_check_generate_options(options, vocabulary, error));
    sk_decoder *made = malloc(sizeof *made);
    if (!made)
        return sk_fail_memory(error);
    *made = (sk_decoder){.options = *options, .vocabulary = vocabulary};
    saker_status status = make_parts(made, tokenizer, prompt, error);
    if (status == SAKER_OK)
        status = begin(made, error);
    if (status == SAKER_OK)
        *decoder = made;
    else
        sk_decoder_free(made);
    return status;
}

void sk_decoder_free(sk_decoder *decoder) {
    if (!decoder)
        return;
    sk_grammar_matcher_free(decoder->matcher);
    sk_bans_free(decoder->bans);
    sk_sampler_free(decoder->sampler);
    sk_scores_free(&decoder->prompt_scores);
    sk_scores_free(&decoder->reply_scores);
    sk_transcript_free(&decoder->transcript);
    sk_arena_free(&decoder->arena);
    free(decoder->forced.items);
    free(decoder);
}
