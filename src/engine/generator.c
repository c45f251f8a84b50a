#include "engine/generator.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/number.h"
#include "decode/generation.h"
#include "engine/draft/speculator.h"
#include "engine/model.h"
#include "engine/skip/early_exit.h"
#include "state/prefix_tree.h"

enum {
    DEFAULT_DRAFT_TOKENS = 8,
    MAX_LOGIT_ROWS = 64, /* of one step: each takes a vocabulary of floats */
};

struct sk_generator {
    saker_generate_options options;
    size_t vocabulary;
    sk_decoder *decoder;
    sk_phase phase;

    saker_sequence *attached;
    sk_early_exit early;
    size_t agreed; /* leading tokens of the sequence that are known to be ours for good */

    size_t planned_start, planned_end; /* indexes into the tokens */
    float *logits;                     /* [planned rows that ask for them][vocabulary] */
    size_t logit_rows, logit_capacity;

    sk_speculator speculator;
    saker_token_span draft; /* rows after the planned end, whose logits follow those of the rest */

    size_t sent_prompt_scores, sent_tokens, sent_bytes;

    size_t computed; /* rows of the prefill that ran */
    double phase_start;
    saker_generation figures; /* its counts and times only */
};

saker_status sk_generator_create(const saker_model *model, const saker_token *prompt, size_t count,
                                 const saker_generate_options *options, sk_generator **generator,
                                 saker_error *error) {
    *generator = NULL;
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(model, &info);
    sk_generator made = {.vocabulary = (size_t)info.vocabulary, .phase = SK_PHASE_PREFILL};
    SK_TRY(sk_options_read(&made.options, sizeof made.options, options, error));
    SK_TRY(sk_early_exit_check(&made.options.skip, model, error));
    made.early = (sk_early_exit){made.options.skip, .prompt_count = count};
    if (made.options.rewind_tokens == 0)
        made.options.rewind_tokens = SK_DEFAULT_REWIND_TOKENS;
    if (made.options.draft_tokens == 0)
        made.options.draft_tokens = DEFAULT_DRAFT_TOKENS;
    if (sk_model_bytes_per_sequence(model)) /* a recurrence would replay after a longer draft */
        made.options.draft_tokens = SK_MIN(made.options.draft_tokens, SK_REWIND_REACH);
    const saker_tokenizer *tokenizer = NULL;
    if (!made.options.ids_only)
        SK_TRY(saker_model_tokenizer(model, &tokenizer, error));
    SK_TRY(sk_decoder_create(&made.options, tokenizer, info.vocabulary,
                             (saker_token_span){prompt, count}, &made.decoder, error));
    *generator = malloc(sizeof made);
    if (!*generator) {
        sk_decoder_free(made.decoder);
        return sk_fail_memory(error);
    }
    **generator = made;
    saker_status status =
        sk_speculator_init(&(*generator)->speculator, model, &made.options, error);
    if (status != SAKER_OK) {
        sk_generator_free(*generator);
        *generator = NULL;
    }
    return status;
}

void sk_generator_free(sk_generator *generator) {
    if (!generator)
        return;
    sk_early_exit_drop_fork(&generator->early);
    sk_decoder_free(generator->decoder);
    sk_speculator_free(&generator->speculator);
    free(generator->logits);
    free(generator);
}

const saker_generate_options *sk_generator_options(const sk_generator *generator) {
    return &generator->options;
}

sk_phase sk_generator_phase(const sk_generator *generator) {
    return generator->phase;
}

static const sk_transcript *transcript_of(const sk_generator *generator) {
    return sk_decoder_state(generator->decoder).transcript;
}

saker_token_span sk_generator_reusable(const sk_generator *generator) {
    const sk_transcript *transcript = transcript_of(generator);
    size_t known =
        generator->phase == SK_PHASE_PREFILL ? transcript->prompt_count : transcript->tokens.count;
    size_t awaited = sk_decoder_awaited(generator->decoder, 0);
    return (saker_token_span){transcript->tokens.items, SK_MIN(known - 1, awaited)};
}

void sk_generator_attach(sk_generator *generator, saker_sequence *sequence) {
    if (!generator->attached)
        generator->phase_start = sk_seconds();
    sk_generator_detach(generator);
    generator->attached = sequence;
    generator->agreed = 0;
}

void sk_generator_detach(sk_generator *generator) {
    sk_early_exit_drop_fork(&generator->early);
}

saker_sequence *sk_generator_sequence(const sk_generator *generator) {
    return generator->early.fork ? generator->early.fork : generator->attached;
}

/* The leading tokens whose rows will never run again. */
static size_t lasting_count(const sk_generator *generator) {
    sk_decoded state = sk_decoder_state(generator->decoder);
    return state.transcript->prompt_count + state.final_count - 1;
}

/* Rewinds the sequence to what can be reused, or further if the state there was released. */
static void rewind_sequence(sk_generator *generator) {
    saker_token_span reusable = sk_generator_reusable(generator);
    const saker_sequence *sequence = sk_generator_sequence(generator);
    const saker_token *held = saker_sequence_tokens(sequence);
    size_t length = saker_sequence_length(sequence);
    size_t common = SK_MIN(generator->agreed, SK_MIN(reusable.count, length));
    common += sk_common_prefix(held + common, length - common, reusable.tokens + common,
                               reusable.count - common);
    generator->agreed = SK_MIN(common, lasting_count(generator));
    sk_early_exit_rewind(&generator->early, generator->attached, common);
}

/* Where the rows from `start` on must end, and how many of them want logits. The prompt runs even
 * if none is awaited, so that the sequence holds it. */
static size_t find_end(const sk_generator *generator, size_t start, size_t budget,
                       size_t *logit_rows) {
    size_t end = transcript_of(generator)->prompt_count;
    *logit_rows = 0;
    for (size_t index = start;
         (index = sk_decoder_awaited(generator->decoder, index)) != SK_AWAITS_NOTHING; index++) {
        if (index - start >= budget)
            return start + budget;
        if (++*logit_rows == MAX_LOGIT_ROWS)
            return index + 1;
        end = SK_MAX(end, index + 1);
    }
    return start + SK_MIN(end - start, budget);
}

static float *logits_of(const sk_generator *generator, size_t logit_row) {
    return generator->logits + logit_row * generator->vocabulary;
}

/* Guesses follow the reply's last token, and leave room for one more before its limit. */
size_t sk_generator_draft_room(const sk_generator *generator, size_t budget) {
    const sk_transcript *transcript = transcript_of(generator);
    if (!generator->speculator.count || generator->phase != SK_PHASE_DECODE || transcript->finish ||
        sk_early_exit_awaits_fork(&generator->early) ||
        generator->planned_end < transcript->tokens.count)
        return 0;
    size_t planned = generator->planned_end - generator->planned_start;
    size_t room = SK_MIN(budget - planned, MAX_LOGIT_ROWS - generator->logit_rows);
    if (transcript->max_tokens)
        room = SK_MIN(room, transcript->max_tokens - sk_transcript_reply(transcript).count - 1);
    return SK_MIN(room, (size_t)generator->options.draft_tokens);
}

saker_status sk_generator_plan(sk_generator *generator, saker_row *rows, size_t budget,
                               size_t *count, saker_error *error) {
    *count = 0;
    rewind_sequence(generator);
    SK_TRY(sk_early_exit_begin_step(&generator->early, generator->attached, error));
    saker_sequence *sequence = sk_generator_sequence(generator);
    size_t prompt_count = transcript_of(generator)->prompt_count;
    /* Templates render the start of a reply anew in the next turn, and drop its reasoning. */
    if (generator->phase == SK_PHASE_PREFILL)
        sk_sequence_mark(sequence, prompt_count);
    size_t start = saker_sequence_length(sequence);
    if (sk_early_exit_awaits_fork(&generator->early))
        budget = SK_MIN(budget, prompt_count - start);
    size_t end = find_end(generator, start, budget, &generator->logit_rows);
    generator->planned_start = start;
    generator->planned_end = end;
    generator->draft.count = 0;
    size_t logit_rows = generator->logit_rows + sk_generator_draft_room(generator, budget);
    if (!SK_RESERVE(generator->logits, generator->logit_capacity,
                    logit_rows * generator->vocabulary))
        return sk_fail_memory(error);

    const saker_token *tokens = transcript_of(generator)->tokens.items;
    for (size_t index = start, used = 0; index < end; index++) {
        saker_row *row = &rows[(*count)++];
        *row = (saker_row){.sequence = sequence, .token = tokens[index]};
        if (sk_decoder_awaited(generator->decoder, index) == index)
            row->logits = logits_of(generator, used++);
    }
    if (generator->phase == SK_PHASE_PREFILL)
        generator->figures.reused_tokens = start - SK_MIN(start, generator->computed);
    sk_early_exit_plan(&generator->early, rows, *count);
    return sk_speculator_prepare(&generator->speculator, rows, *count, start, error);
}

static saker_token_span known_tokens(const sk_generator *generator) {
    const sk_token_list *tokens = &transcript_of(generator)->tokens;
    return (saker_token_span){tokens->items, tokens->count};
}

saker_status sk_generator_draft(sk_generator *generator, saker_row *rows, size_t budget,
                                sk_step_load load, size_t *count, saker_error *error) {
    size_t room = sk_generator_draft_room(generator, budget);
    if (room == 0)
        return SAKER_OK;
    sk_draft blank = {.sequence = sk_generator_sequence(generator),
                      .known = known_tokens(generator),
                      .lasting = lasting_count(generator) + 1,
                      .most = room};
    SK_TRY(sk_speculator_draft(&generator->speculator, &blank, load, &generator->draft, error));
    for (size_t i = 0; i < generator->draft.count; i++)
        rows[(*count)++] = (saker_row){.sequence = blank.sequence,
                                       .token = generator->draft.tokens[i],
                                       .logits = logits_of(generator, generator->logit_rows + i)};
    sk_early_exit_plan(&generator->early, rows, *count);
    return sk_speculator_prepare(&generator->speculator, rows, *count, generator->planned_start,
                                 error);
}

static void enter_phase(sk_generator *generator, sk_phase phase) {
    double now = sk_seconds(), spent = generator->attached ? now - generator->phase_start : 0;
    if (generator->phase == SK_PHASE_PREFILL)
        generator->figures.prefill_seconds = spent;
    else
        generator->figures.decode_seconds = spent;
    generator->phase = phase;
    generator->phase_start = now;
}

static void send_score(const sk_generator *generator, const sk_scores *scores, size_t index,
                       bool in_prompt) {
    if (!generator->options.on_logprob || !scores)
        return;
    saker_logprob logprob = sk_scores_get(scores, index);
    generator->options.on_logprob(generator->options.user, &logprob, in_prompt);
}

/* Hands over the text that has become certain. Returns true if the caller cancels. */
static bool send_text(sk_generator *generator, saker_token token) {
    sk_bytes text = sk_transcript_text(transcript_of(generator), generator->sent_tokens);
    size_t start = generator->sent_bytes;
    generator->sent_bytes = text.size;
    const saker_generate_options *options = &generator->options;
    return options->on_token && (token >= 0 || text.size > start) &&
           options->on_token(options->user, token, text.data + start, text.size - start);
}

/* Returns true if the caller cancels. */
static bool stream(sk_generator *generator) {
    sk_decoded state = sk_decoder_state(generator->decoder);
    while (state.prompt_scores && generator->sent_prompt_scores < state.prompt_scores->count)
        send_score(generator, state.prompt_scores, generator->sent_prompt_scores++, true);
    while (generator->phase == SK_PHASE_DECODE && generator->sent_tokens < state.final_count) {
        size_t position = generator->sent_tokens++;
        send_score(generator, state.reply_scores, position, false);
        if (send_text(generator, sk_transcript_reply(state.transcript).tokens[position]))
            return true;
    }
    return false;
}

static void finish(sk_generator *generator) {
    send_text(generator, -1);
    enter_phase(generator, SK_PHASE_FINISHED);
}

static void raise_floor(const sk_generator *generator) {
    saker_sequence *sequence = sk_generator_sequence(generator);
    size_t length = saker_sequence_length(sequence);
    size_t kept = (size_t)generator->options.rewind_tokens;
    if (length > kept)
        saker_sequence_set_floor(sequence, SK_MIN(length - kept, lasting_count(generator)));
}

/* A guess is accepted if the reply, chosen as ever, has that token in its place. Its row is then
 * the one that the next step would have run, and is used just as that would be. */
static saker_status check_draft(sk_generator *generator, bool *cancelled, saker_error *error) {
    generator->figures.drafted += generator->draft.count;
    for (size_t i = 0; i < generator->draft.count && !*cancelled; i++) {
        saker_token_span known = known_tokens(generator);
        size_t index = generator->planned_end + i;
        if (index >= known.count || known.tokens[index] != generator->draft.tokens[i])
            break;
        generator->figures.accepted++;
        if (sk_decoder_awaited(generator->decoder, 0) != index)
            continue;
        sk_speculator_credit(&generator->speculator);
        SK_TRY(sk_decoder_feed(generator->decoder, logits_of(generator, generator->logit_rows + i),
                               error));
        *cancelled = stream(generator);
    }
    rewind_sequence(generator);
    return SAKER_OK;
}

static saker_status end_prefill(sk_generator *generator, saker_error *error) {
    enter_phase(generator, SK_PHASE_DECODE);
    sk_early_exit *early = &generator->early;
    if (!sk_early_exit_judge(early, generator->attached))
        return SAKER_OK;
    return sk_speculator_enlist(&generator->speculator,
                                sk_skip_drafter(early->options.predictor,
                                                (int32_t)generator->vocabulary,
                                                &early->report.saved_layers),
                                error);
}

saker_status sk_generator_advance(sk_generator *generator, saker_error *error) {
    sk_early_exit_end_step(&generator->early);
    if (generator->phase == SK_PHASE_DECODE)
        generator->figures.steps++;
    else if (generator->planned_end < transcript_of(generator)->prompt_count)
        generator->computed += generator->planned_end - generator->planned_start;
    else
        SK_TRY(end_prefill(generator, error));

    for (size_t index = generator->planned_start, used = 0; index < generator->planned_end; index++)
        if (sk_decoder_awaited(generator->decoder, 0) == index)
            SK_TRY(sk_decoder_feed(generator->decoder, logits_of(generator, used++), error));
    bool cancelled = stream(generator);
    if (generator->draft.count)
        SK_TRY(check_draft(generator, &cancelled, error));
    bool ended = generator->phase == SK_PHASE_DECODE &&
                 sk_decoder_awaited(generator->decoder, 0) == SK_AWAITS_NOTHING;
    SK_TRY(sk_speculator_follow(&generator->speculator, sk_generator_sequence(generator),
                                known_tokens(generator), ended || cancelled, error));
    raise_floor(generator);
    if (cancelled)
        return sk_generator_cancel(generator, error);
    if (ended)
        finish(generator);
    return SAKER_OK;
}

saker_status sk_generator_cancel(sk_generator *generator, saker_error *error) {
    if (generator->phase == SK_PHASE_FINISHED)
        return SAKER_OK;
    SK_TRY(sk_decoder_cancel(generator->decoder, generator->sent_tokens, error));
    finish(generator);
    return SAKER_OK;
}

saker_generation sk_generator_figures(const sk_generator *generator) {
    saker_generation figures = generator->figures;
    figures.prompt_tokens = transcript_of(generator)->prompt_count;
    figures.count = generator->sent_tokens;
    figures.skip = generator->early.report;
    return figures;
}

saker_status sk_generator_result(const sk_generator *generator, saker_generation *generation,
                                 saker_error *error) {
    return sk_generation_write(sk_decoder_state(generator->decoder),
                               sk_generator_figures(generator), generation, error);
}
