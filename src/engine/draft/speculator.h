/* One reply's drafters: whose guesses a step checks, and how many. Checking is the generator's. */
#ifndef SK_ENGINE_DRAFT_SPECULATOR_H
#define SK_ENGINE_DRAFT_SPECULATOR_H

#include "decode/pacing.h"
#include "engine/draft/drafter.h"

enum { SK_MAX_DRAFTERS = 4 };

typedef struct sk_contender {
    sk_drafter *drafter;
    sk_track_record record;
    sk_draft draft; /* its latest, until that is judged */
} sk_contender;

/* Starts as {0}. */
typedef struct sk_speculator {
    sk_contender contenders[SK_MAX_DRAFTERS]; /* [count], the cheapest first; none is allowed */
    size_t count;
    bool fixed;         /* every guess is checked, whether or not that pays */
    sk_drafter *chosen; /* in the latest round */
} sk_speculator;

/* Free the speculator even if this fails. */
saker_status sk_speculator_init(sk_speculator *speculator, const saker_model *model,
                                const saker_generate_options *options, saker_error *error);
void sk_speculator_free(sk_speculator *speculator);

/* Takes over a further drafter, which is NULL if memory ran out. */
saker_status sk_speculator_enlist(sk_speculator *speculator, sk_drafter *drafter,
                                  saker_error *error);

/* Begins a round from `blank`, a draft without guesses.
 * `*chosen` is what is worth checking, maybe nothing, and lasts until the next round. */
saker_status sk_speculator_draft(sk_speculator *speculator, const sk_draft *blank,
                                 sk_step_load load, saker_token_span *chosen, saker_error *error);

/* Says that a chosen guess has spared a step. */
void sk_speculator_credit(const sk_speculator *speculator);

/* As in sk_drafter_ops, for all drafters. Following also judges the round's guesses by what is now
 * known, also those that were not checked. */
saker_status sk_speculator_prepare(sk_speculator *speculator, saker_row *rows, size_t count,
                                   size_t position, saker_error *error);
saker_status sk_speculator_follow(sk_speculator *speculator, saker_sequence *sequence,
                                  saker_token_span known, bool finished, saker_error *error);

#endif
