#include "engine/fit/measures.h"

#include "base/number.h"

void sk_tally_add(sk_tally *tally, const saker_field *field, const double *probabilities,
                  int32_t label) {
    size_t answer = 0;
    for (size_t c = 1; c < field->choice_count; c++)
        if (probabilities[c] > probabilities[answer])
            answer = c;
    bool correct = answer == (size_t)label;
    tally->answers++;
    tally->correct += correct;
    tally->log_loss -= sk_log_probability(probabilities[label]);
    if (field->type == SAKER_FIELD_BOOLEAN) {
        tally->true_answers += answer == 0;
        tally->true_labels += label == 0;
        tally->true_both += correct && label == 0;
    }
    double place = fmin(probabilities[answer] * SK_CONFIDENCE_BINS, SK_CONFIDENCE_BINS - 1);
    struct sk_confidence_bin *bin = &tally->bins[(size_t)place];
    bin->answers++;
    bin->correct += correct;
    bin->confidence += probabilities[answer];
}

double sk_tally_confidence_gap(const sk_tally *tally) {
    double gap = 0;
    for (size_t i = 0; i < SK_COUNT(tally->bins); i++)
        gap += fabs(tally->bins[i].confidence - (double)tally->bins[i].correct);
    return gap;
}
