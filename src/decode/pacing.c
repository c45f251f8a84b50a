#include "decode/pacing.h"

#include <math.h>

#include "base/number.h"

static const double initial_share = 0.25, initial_weight = 4; /* a CPU of a few cores */
static const double optimism = 0.8, optimism_weight = 0.5;    /* the latter in steps */
static const double least_share = 1.0 / 16;
/* A step that was disturbed counts as if it were off by this factor, at most. */
static const double greatest_surprise = 1.4;
static const double cost_memory = 0.99, seconds_gain = 0.25;

static const double initial_rate = 0.7;
static const double opinion_weight = 2; /* in guesses */
static const double tally_memory = 0.97;

enum { FIRST_PATIENCE = 4, MAX_PATIENCE = 64 };

static double clamp(double value, double least, double most) {
    return fmin(fmax(value, least), most);
}

static void fade(sk_tally *tally, double memory) {
    tally->sum *= memory;
    tally->weight *= memory;
}

static void add_value(sk_tally *tally, double value, double weight) {
    tally->sum += weight * value;
    tally->weight += weight;
}

static double estimate(const sk_tally *tally, double assumed, double weight) {
    return (tally->sum + weight * assumed) / (tally->weight + weight);
}

static size_t size_class(size_t rows) {
    return SK_MIN(rows, (size_t)SK_COSTED_ROWS);
}

/* In steps of one row. A size that has not run lately is hoped to be cheaper than is typical, so
 * that it is tried. */
static double step_cost(const sk_step_costs *costs, size_t rows) {
    double hoped = optimism * estimate(&costs->typical_share, initial_share, initial_weight);
    double share = estimate(&costs->shares[size_class(rows)], hoped, optimism_weight);
    return 1 + fmax(share, least_share) * (double)(rows - 1);
}

static void add_share(sk_step_costs *costs, size_t rows, double share) {
    add_value(&costs->shares[size_class(rows)], share, 1);
    fade(&costs->typical_share, cost_memory);
    add_value(&costs->typical_share, share, (double)(size_class(rows) - 1));
}

/* Every step also updates `seconds`, so that a change in the machine's speed is not put down to the
 * number of rows. */
void sk_step_costs_add(sk_step_costs *costs, size_t rows, double seconds) {
    if (costs->seconds == 0 || seconds < costs->seconds / 2) { /* as once weights are paged in */
        costs->seconds = seconds / step_cost(costs, rows);
        return;
    }
    double expected = costs->seconds * step_cost(costs, rows);
    seconds = clamp(seconds, expected / greatest_surprise, expected * greatest_surprise);
    for (size_t size = 2; size <= SK_COSTED_ROWS; size++)
        fade(&costs->shares[size], cost_memory);
    if (rows > 1)
        add_share(costs, rows, (seconds / costs->seconds - 1) / (double)(rows - 1));
    costs->seconds += seconds_gain * (seconds / step_cost(costs, rows) - costs->seconds);
}

static size_t class_of(double confidence) {
    return (size_t)clamp(confidence * SK_CONFIDENCE_CLASSES, 0, SK_CONFIDENCE_CLASSES - 1);
}

static void count_guess(sk_tally *tally, bool right) {
    fade(tally, tally_memory);
    add_value(tally, right, 1);
}

void sk_record_add(sk_track_record *record, double confidence, bool right) {
    count_guess(&record->overall, right);
    count_guess(&record->by_confidence[class_of(confidence)], right);
}

double sk_record_rate(const sk_track_record *record) {
    return estimate(&record->overall, initial_rate, opinion_weight);
}

double sk_record_chance(const sk_track_record *record, double confidence) {
    return estimate(&record->by_confidence[class_of(confidence)], confidence, opinion_weight);
}

void sk_record_end_round(sk_track_record *record, bool paid) {
    bool tried = sk_record_wants_trial(record);
    record->idle_rounds = paid || tried ? 0 : record->idle_rounds + 1;
    if (paid || !record->patience)
        record->patience = FIRST_PATIENCE;
    else if (tried)
        record->patience = SK_MIN(2 * record->patience, (size_t)MAX_PATIENCE);
}

sk_forecast sk_forecast_start(const sk_step_costs *costs, sk_step_load load, size_t most,
                              double guess_cost) {
    sk_forecast forecast = {.most = most, .guess_cost = guess_cost, .chance = 1, .tokens = {1}};
    double plain = step_cost(costs, load.rows);
    for (size_t k = 0; k <= most; k++)
        forecast.costs[k] = plain / (double)load.sharers +
                            fmax(step_cost(costs, load.rows + k) - plain, least_share * (double)k);
    return forecast;
}

void sk_forecast_add(sk_forecast *forecast, double chance) {
    forecast->chance *= chance;
    forecast->count++;
    forecast->tokens[forecast->count] = forecast->tokens[forecast->count - 1] + forecast->chance;
}

/* All guesses are paid for, whether or not they are checked. */
static double speed(const sk_forecast *forecast, size_t checked) {
    return forecast->tokens[checked] /
           (forecast->costs[checked] + forecast->guess_cost * (double)forecast->count);
}

size_t sk_forecast_best(const sk_forecast *forecast) {
    size_t best = 0;
    for (size_t k = 1; k <= forecast->count; k++)
        if (speed(forecast, k) > speed(forecast, best))
            best = k;
    return best;
}

bool sk_forecast_pays(const sk_forecast *forecast) {
    return speed(forecast, sk_forecast_best(forecast)) > 1 / forecast->costs[0];
}

bool sk_forecast_promises_more(const sk_forecast *forecast, double chance) {
    double to_beat = speed(forecast, sk_forecast_best(forecast));
    for (sk_forecast longer = *forecast; longer.count < longer.most;) {
        sk_forecast_add(&longer, chance);
        if (speed(&longer, longer.count) > to_beat)
            return true;
    }
    return false;
}
