/* How many tokens are worth drafting: what steps cost, how often guesses are right, and the sums
 * that weigh one against the other. It handles only numbers. */
#ifndef SK_DECODE_PACING_H
#define SK_DECODE_PACING_H

#include "saker/generate.h"

/* A mean in which recent values count the most. */
typedef struct sk_tally {
    double sum, weight;
} sk_tally;

enum { SK_COSTED_ROWS = 17 };

/* A model's decoding steps. Kernels work in tiles, so each number of rows has its own cost.
 * Starts as {0}. */
typedef struct sk_step_costs {
    double seconds; /* of a step of one row; 0 until a step is measured */
    /* By the number of rows, the last for all larger ones too: what each but the first adds, as a
     * share of `seconds`. */
    sk_tally shares[SK_COSTED_ROWS + 1];
    sk_tally typical_share; /* over all sizes, of which the larger count more */
} sk_step_costs;

void sk_step_costs_add(sk_step_costs *costs, size_t rows, double seconds);

enum { SK_CONFIDENCE_CLASSES = 8 };

/* How one drafter has fared in one reply. Starts as {0}. */
typedef struct sk_track_record {
    sk_tally overall, by_confidence[SK_CONFIDENCE_CLASSES];
    size_t idle_rounds; /* in a row, in which drafting did not pay */
    size_t patience;    /* after so many, one token is tried nevertheless */
} sk_track_record;

/* `confidence`, from 0 to 1, is the drafter's own opinion of a guess. */
void sk_record_add(sk_track_record *record, double confidence, bool right);

/* The chance that a guess is right, if those before it are: one of any confidence, and of this. */
double sk_record_rate(const sk_track_record *record);
double sk_record_chance(const sk_track_record *record, double confidence);

/* A trial keeps the measurements alive while drafting does not pay, ever more rarely. */
static inline bool sk_record_wants_trial(const sk_track_record *record) {
    return record->idle_rounds >= record->patience;
}

void sk_record_end_round(sk_track_record *record, bool paid);

/* A step as it is planned so far. Its cost is divided among the replies that share it. */
typedef struct sk_step_load {
    size_t rows, sharers;
} sk_step_load;

/* What one reply may expect of that step if it checks its first k guesses, for each k. Costs are in
 * steps of one row. */
typedef struct sk_forecast {
    size_t count, most; /* guesses made, and allowed */
    double guess_cost;
    double chance;                             /* that all guesses so far are right */
    double tokens[SAKER_MAX_DRAFT_TOKENS + 1]; /* [count + 1] */
    double costs[SAKER_MAX_DRAFT_TOKENS + 1];  /* [most + 1], but for the guessing */
} sk_forecast;

sk_forecast sk_forecast_start(const sk_step_costs *costs, sk_step_load load, size_t most,
                              double guess_cost);
void sk_forecast_add(sk_forecast *forecast, double chance);

/* How many of the guesses give the most tokens for the cost. */
size_t sk_forecast_best(const sk_forecast *forecast);

/* Whether that beats a round in which no guess was made. */
bool sk_forecast_pays(const sk_forecast *forecast);

/* Whether some number of further guesses, each right with this chance, would beat that. */
bool sk_forecast_promises_more(const sk_forecast *forecast, double chance);

#endif
