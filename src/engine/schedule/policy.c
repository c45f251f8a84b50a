#include "engine/schedule/policy.h"

#include "base/number.h"

enum { OLDEST_PROMPT_ROWS = SK_BRIEF_PROMPT_ROWS / 2 };

/* A reply that has much to compute again counts as a prompt. */
static bool is_stream(const sk_demand *demand) {
    return demand->streaming && demand->wanted && demand->wanted <= SK_STREAM_ROWS;
}

static size_t lacking(const sk_demand *demand) {
    return is_stream(demand) ? 0 : demand->wanted - demand->granted;
}

static sk_demand *nearest_to_its_end(sk_demand *demands, size_t count) {
    sk_demand *nearest = NULL;
    for (sk_demand *demand = demands; demand < demands + count; demand++)
        if (lacking(demand) && (!nearest || lacking(demand) < lacking(nearest)))
            nearest = demand;
    return nearest;
}

void sk_share_rows(sk_demand *demands, size_t count, size_t prompt_rows) {
    size_t brief = prompt_rows > SK_PROMPT_ROWS ? prompt_rows : SK_BRIEF_PROMPT_ROWS;
    size_t most = prompt_rows, given = 0;
    bool ends_a_prompt = false;
    for (sk_demand *demand = demands; demand < demands + count; demand++) {
        demand->granted = 0;
        if (is_stream(demand)) {
            demand->granted = SK_STREAM_ROWS;
            most = brief;
        } else if (given == 0 && demand->wanted) {
            given = demand->granted = SK_MIN(demand->wanted, (size_t)OLDEST_PROMPT_ROWS);
            ends_a_prompt = !lacking(demand);
        }
    }
    for (sk_demand *next; given < most && (next = nearest_to_its_end(demands, count));) {
        /* One that cannot end in this step must not hold up the first token of another. */
        if (ends_a_prompt && given + lacking(next) > most)
            most = SK_MAX(given, brief);
        size_t rows = SK_MIN(lacking(next), most - given);
        next->granted += rows;
        given += rows;
        ends_a_prompt = true;
    }
}

sk_verdict sk_judge(const sk_applicant *applicant, size_t running, uint64_t budget) {
    if (running == 0)
        return SK_START;
    /* A few tokens are not worth a step's wait, unless they complete a prefix. */
    bool completes =
        applicant->coming == applicant->reusable || applicant->coming == applicant->promised;
    if (applicant->coming >= applicant->ready + (completes ? 1 : SK_WORTH_WAITING))
        return SK_AWAIT_PREFIX;
    if (applicant->needed_bytes <= budget)
        return SK_START;
    return applicant->overtaken < SK_MAX_OVERTAKES ? SK_AWAIT_MEMORY : SK_HOLD_QUEUE;
}
