#include "decode/pacing.h"

#include <math.h>

#include "base/number.h"

/* A CPU of a few cores, and about as sure as one pair of steps of 1 and 4 rows makes it. */
static const double initial_row_share = 0.2, initial_evidence = 4;
static const double least_row_share = 0.01;
/* A step that was disturbed counts as if it were off by this much, at most. */
static const double greatest_surprise = 0.3;
static const double cost_memory = 0.95, seconds_gain = 0.25;

static const double initial_rate = 0.7;
static const double opinion_weight = 2; /* in guesses */
static const double tally_memory = 0.97;

enum { FIRST_PATIENCE = 4, MAX_PATIENCE = 64 };

static double clamp(double value, double least, double most) {
    return fmin(fmax(value, least), most);
}

sk_step_costs sk_step_costs_initial(void) {
    return (sk_step_costs){.row_share = initial_row_share, .evidence = initial_evidence};
}

static double relative_cost(const sk_step_costs *costs, size_t rows) {
    return 1 + costs->row_share * (double)(rows - 1);
}

/* Recursive least squares on the ratio of two neighbouring steps, in which the machine's changing
 * speed cancels out. */
static void fit_row_share(sk_step_costs *costs, size_t rows, double seconds) {
    double now = relative_cost(costs, rows), before = relative_cost(costs, costs->last_rows);
    double surprise = log(seconds / costs->last_seconds) - log(now / before);
    double slope = (double)(rows - 1) / now - (double)(costs->last_rows - 1) / before;
    costs->evidence = fmax(cost_memory * costs->evidence, initial_evidence) + slope * slope;
    double change =
        slope * clamp(surprise, -greatest_surprise, greatest_surprise) / costs->evidence;
    costs->row_share = clamp(costs->row_share + change, least_row_share, 1);
}

void sk_step_costs_add(sk_step_costs *costs, size_t rows, double seconds) {
    if (seconds <= 0)
        return;
    if (costs->last_rows && rows != costs->last_rows)
        fit_row_share(costs, rows, seconds);
    double single = seconds / relative_cost(costs, rows);
    if (costs->seconds == 0 || single < costs->seconds / 2) /* as after the weights are paged in */
        costs->seconds = single;
    costs->seconds +=
        seconds_gain * fmin(single - costs->seconds, greatest_surprise * costs->seconds);
    costs->last_rows = rows;
    costs->last_seconds = seconds;
}

static size_t class_of(double confidence) {
    return (size_t)clamp(confidence * SK_CONFIDENCE_CLASSES, 0, SK_CONFIDENCE_CLASSES - 1);
}

static void count_guess(sk_tally *tally, bool right) {
    tally->right = tally_memory * tally->right + right;
    tally->all = tally_memory * tally->all + 1;
}

static double estimate(const sk_tally *tally, double opinion) {
    return (tally->right + opinion_weight * opinion) / (tally->all + opinion_weight);
}

void sk_record_add(sk_track_record *record, double confidence, bool right) {
    count_guess(&record->overall, right);
    count_guess(&record->by_confidence[class_of(confidence)], right);
}

double sk_record_rate(const sk_track_record *record) {
    return estimate(&record->overall, initial_rate);
}

double sk_record_chance(const sk_track_record *record, double confidence) {
    return estimate(&record->by_confidence[class_of(confidence)], confidence);
}

void sk_record_end_round(sk_track_record *record, bool paid) {
    bool tried = sk_record_wants_trial(record);
    record->idle_rounds = paid || tried ? 0 : record->idle_rounds + 1;
    if (paid || !record->patience)
        record->patience = FIRST_PATIENCE;
    else if (tried)
        record->patience = SK_MIN(2 * record->patience, (size_t)MAX_PATIENCE);
}

sk_forecast sk_forecast_plain(const sk_step_costs *costs, size_t sharers) {
    double row = costs->row_share;
    return (sk_forecast){
        .tokens = 1, .cost = (1 - row) / (double)sharers + row, .chance = 1, .row_cost = row};
}

bool sk_forecast_improves(const sk_forecast *forecast, double chance, double drafting_cost) {
    return forecast->chance * chance * forecast->cost >
           forecast->tokens * (forecast->row_cost + drafting_cost);
}

void sk_forecast_add(sk_forecast *forecast, double chance, double drafting_cost) {
    forecast->chance *= chance;
    forecast->tokens += forecast->chance;
    forecast->cost += forecast->row_cost + drafting_cost;
}
