#include "decode/bans.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "decode/phrases.h"

enum {
    HELD_CHOICES = 16,   /* how far a dead end may back up, where the reply cannot end */
    SWEEP_RETRIES = 16,  /* in a row, before all tokens that hold a phrase are masked at once */
    MAX_RETRIES = 1000,  /* in a row: with no token settled between them */
    MAX_DEAD_ENDS = 64,  /* in a row; each costs steps of the model, which many retries do not */
    MAX_CORNERED = 4096, /* dead ends and forced phrases in one reply */
};

typedef struct place {
    sk_phrase_scan scan;    /* before its token */
    sk_token_origin origin; /* of its token */
} place;

typedef struct mask {
    size_t position;
    saker_token token;
    bool blanks; /* are masked too */
} mask;

struct sk_bans {
    const sk_transcript *transcript;
    int32_t vocabulary;
    sk_phrases *phrases;

    place *places; /* [reply + 1] */
    size_t place_capacity;
    mask *masks; /* [mask_count], by rising position */
    size_t mask_count, mask_capacity;
    bool swept;
    sk_token_list hopeless; /* after the sweep, the tokens that hold a whole phrase */
    sk_token_list blanks;   /* and those that are only white space */

    size_t settled;
    size_t careful_until; /* the latest choice is blamed while fewer tokens are settled */
    size_t retries, cornered;
    size_t retries_in_a_row, dead_ends_in_a_row;
};

saker_status sk_bans_create(const saker_generate_options *options, const sk_transcript *transcript,
                            int32_t vocabulary, sk_bans **bans, saker_error *error) {
    *bans = NULL;
    sk_bans *made = malloc(sizeof *made);
    if (!made)
        return sk_fail_memory(error);
    *made = (sk_bans){.transcript = transcript, .vocabulary = vocabulary};
    saker_status status =
        SK_RESERVE(made->places, made->place_capacity, 1)
            ? sk_phrases_create(options->banned_phrases, options->banned_phrase_count,
                                &made->phrases, error)
            : sk_fail_memory(error);
    if (status != SAKER_OK) {
        sk_bans_free(made);
        return status;
    }
    made->places[0] = (place){0};
    *bans = made;
    return SAKER_OK;
}

void sk_bans_free(sk_bans *bans) {
    if (!bans)
        return;
    sk_phrases_free(bans->phrases);
    free(bans->places);
    free(bans->masks);
    free(bans->hopeless.items);
    free(bans->blanks.items);
    free(bans);
}

static size_t reply_count(const sk_bans *bans) {
    return sk_transcript_reply(bans->transcript).count;
}

static void forbid(const sk_token_list *tokens, float *logits) {
    for (size_t i = 0; i < tokens->count; i++)
        logits[tokens->items[i]] = -INFINITY;
}

void sk_bans_apply(const sk_bans *bans, float *logits) {
    size_t position = reply_count(bans);
    bool blanks = false;
    for (size_t i = bans->mask_count; i > 0 && bans->masks[i - 1].position == position; i--) {
        logits[bans->masks[i - 1].token] = -INFINITY;
        blanks |= bans->masks[i - 1].blanks;
    }
    if (blanks)
        forbid(&bans->blanks, logits);
    forbid(&bans->hopeless, logits);
}

saker_status sk_bans_read(sk_bans *bans, sk_token_origin origin, bool *found, saker_error *error) {
    saker_token_span reply = sk_transcript_reply(bans->transcript);
    if (!SK_RESERVE(bans->places, bans->place_capacity, reply.count + 1))
        return sk_fail_memory(error);
    place *now = &bans->places[reply.count];
    now[-1].origin = origin;
    *now = (place){.scan = now[-1].scan};
    *found = !sk_span_has(bans->transcript->spelled_tokens, reply.tokens[reply.count - 1]) &&
             sk_phrases_scan(bans->phrases, sk_transcript_latest(bans->transcript), &now->scan);
    return SAKER_OK;
}

bool sk_bans_would_match(const sk_bans *bans, size_t position, sk_bytes text) {
    sk_phrase_scan scan = bans->places[position].scan;
    return sk_phrases_scan(bans->phrases, text, &scan);
}

/* The position of the token with the first byte of the phrase that was found or may still come;
 * the reply's end if there is none. It is the settled count at least. */
static size_t phrase_position(const sk_bans *bans) {
    size_t position = reply_count(bans), start = bans->places[position].scan.start;
    for (; position > bans->settled; position--) {
        size_t offset = bans->places[position].scan.offset;
        bool inside_character = bans->transcript->marks[position].detokenizer.pending_size > 0;
        if (offset < start || (offset == start && !inside_character))
            break;
    }
    return position;
}

static bool is_blank(const sk_buffer *text, size_t start, size_t end) {
    return start < end && strspn(text->data + start, " \t\n") >= end - start;
}

static saker_status classify(sk_bans *bans, saker_token token, const sk_buffer *text,
                             saker_error *error) {
    SK_TRY(sk_buffer_status(text, error));
    if (sk_span_has(bans->transcript->spelled_tokens, token) ||
        sk_span_has(bans->transcript->end_tokens, token))
        return SAKER_OK;
    if (sk_bans_would_match(bans, 0, (sk_bytes){text->data, text->size}))
        return sk_token_list_add(&bans->hopeless, token, error);
    return is_blank(text, 0, text->size) ? sk_token_list_add(&bans->blanks, token, error)
                                         : SAKER_OK;
}

/* Lists, once, the tokens that are too many to be tried one by one. */
static saker_status sweep(sk_bans *bans, saker_error *error) {
    if (bans->swept)
        return SAKER_OK;
    bans->swept = true;
    sk_buffer text = {0};
    saker_status status = SAKER_OK;
    for (saker_token token = 0; status == SAKER_OK && token < bans->vocabulary; token++) {
        sk_buffer_truncate(&text, 0);
        sk_detokenizer state = {.skip_special = true, .started = true};
        sk_detokenize(bans->transcript->tokenizer, &state, token, &text);
        status = classify(bans, token, &text, error);
    }
    sk_buffer_free(&text);
    return status;
}

static saker_status give_up(saker_error *error) {
    return sk_fail(error, SAKER_ERROR_ARGUMENT,
                   "no allowed way to go on was found that avoids the banned phrases");
}

static saker_status count_retry(sk_bans *bans, bool cornered, saker_error *error) {
    bans->retries++;
    bans->retries_in_a_row++;
    bans->cornered += cornered;
    if (bans->retries_in_a_row > MAX_RETRIES || bans->cornered > MAX_CORNERED)
        return give_up(error);
    return bans->retries_in_a_row == SWEEP_RETRIES ? sweep(bans, error) : SAKER_OK;
}

/* Masks at later positions go: they were about a text that is taken back. */
static saker_status mask_token_at(sk_bans *bans, size_t position, saker_error *error) {
    while (bans->mask_count && bans->masks[bans->mask_count - 1].position > position)
        bans->mask_count--;
    if (!SK_RESERVE(bans->masks, bans->mask_capacity, bans->mask_count + 1))
        return sk_fail_memory(error);
    saker_token token = sk_transcript_reply(bans->transcript).tokens[position];
    bans->masks[bans->mask_count++] = (mask){.position = position, .token = token};
    return SAKER_OK;
}

static saker_status blame_latest_choice(sk_bans *bans, size_t *position, saker_error *error) {
    for (*position = reply_count(bans); *position > bans->settled;)
        if (bans->places[--*position].origin != SK_FORCED)
            return mask_token_at(bans, *position, error);
    return give_up(error);
}

/* For a choice after which the phrase could not be avoided. If it was white space, or came after
 * some, other white space would lead to the same corner, in more ways than can be tried. */
static saker_status blame_for_corner(sk_bans *bans, size_t *position, saker_error *error) {
    SK_TRY(blame_latest_choice(bans, position, error));
    const sk_buffer *text = &bans->transcript->text;
    const sk_text_mark *before = &bans->transcript->marks[*position];
    if (!is_blank(text, before->size, before[1].size) &&
        !(before->size && is_blank(text, before->size - 1, before->size)))
        return SAKER_OK;
    bans->masks[bans->mask_count - 1].blanks = true;
    return sweep(bans, error);
}

static bool is_careful(const sk_bans *bans) {
    return bans->settled < bans->careful_until;
}

saker_status sk_bans_blame(sk_bans *bans, size_t *position, saker_error *error) {
    *position = phrase_position(bans);
    const place *first = &bans->places[*position];
    /* After a rewind, a new token may complete a phrase whose start was settled meanwhile. */
    bool began_earlier = first->scan.offset > bans->places[reply_count(bans)].scan.start;
    SK_TRY(count_retry(bans, first->origin == SK_FORCED, error));
    if (first->origin == SK_FORCED)
        return blame_for_corner(bans, position, error);
    if (began_earlier || is_careful(bans))
        return blame_latest_choice(bans, position, error);
    return mask_token_at(bans, *position, error);
}

saker_status sk_bans_back_out(sk_bans *bans, size_t *position, saker_error *error) {
    if (++bans->dead_ends_in_a_row > MAX_DEAD_ENDS)
        return give_up(error);
    SK_TRY(count_retry(bans, true, error));
    bool was_careful = is_careful(bans);
    *position = reply_count(bans);
    bans->careful_until = SK_MAX(bans->careful_until, *position + 1);
    if (was_careful)
        return blame_for_corner(bans, position, error);
    bans->mask_count = 0;
    return SAKER_OK;
}

size_t sk_bans_retries(const sk_bans *bans) {
    return bans->retries;
}

/* How far back a dead end at `position` may lead. */
static size_t earliest_retry(const sk_bans *bans, size_t position) {
    for (size_t choices = 0; position > bans->settled && choices < HELD_CHOICES;) {
        if (position < reply_count(bans) && bans->places[position].origin == SK_CHOSEN_OVER_END)
            break;
        choices += bans->places[--position].origin != SK_FORCED;
    }
    return position;
}

size_t sk_bans_settle(sk_bans *bans) {
    size_t settled =
        bans->transcript->finish ? reply_count(bans) : earliest_retry(bans, phrase_position(bans));
    if (settled > bans->settled)
        bans->retries_in_a_row = bans->dead_ends_in_a_row = 0;
    return bans->settled = settled;
}
