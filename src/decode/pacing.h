/* How many tokens are worth drafting: what steps cost, how often guesses are right, and the sums
 * that weigh one against the other. It handles only numbers. */
#ifndef SK_DECODE_PACING_H
#define SK_DECODE_PACING_H

#include "saker/common.h"

/* A model's decoding steps, of which one of r rows takes seconds x (1 + row_share x (r - 1)). */
typedef struct sk_step_costs {
    double seconds; /* 0 until a step is measured */
    double row_share;
    double evidence; /* for `row_share` */
    size_t last_rows;
    double last_seconds;
} sk_step_costs;

/* What is assumed before any step is measured. */
sk_step_costs sk_step_costs_initial(void);
void sk_step_costs_add(sk_step_costs *costs, size_t rows, double seconds);

/* Recent guesses count the most. */
typedef struct sk_tally {
    double right, all;
} sk_tally;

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

/* What one reply may expect of one step. Costs are in steps of one row. */
typedef struct sk_forecast {
    double tokens, cost;
    double chance; /* that all guesses so far are right */
    double row_cost;
} sk_forecast;

/* Without a draft. The step's fixed cost is divided among the `sharers` that have rows in it. */
sk_forecast sk_forecast_plain(const sk_step_costs *costs, size_t sharers);

/* Whether one more row, right with this `chance`, brings more tokens for the cost. */
bool sk_forecast_improves(const sk_forecast *forecast, double chance, double drafting_cost);
void sk_forecast_add(sk_forecast *forecast, double chance, double drafting_cost);

#endif
