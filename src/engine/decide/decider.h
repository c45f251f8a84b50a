/* What stands behind the public decider. */
#ifndef SK_ENGINE_DECIDE_DECIDER_H
#define SK_ENGINE_DECIDE_DECIDER_H

#include <stdatomic.h>

#include "engine/decide/calibrator.h"
#include "engine/decide/frame.h"
#include "engine/decide/tree.h"

struct saker_decider {
    saker_model *model;
    const saker_schema *schema;
    size_t max_context;
    sk_frame *frame;
    sk_tree tree;              /* empty if the calibrator reads the texts itself */
    sk_calibrator *calibrator; /* NULL without a profile */
    saker_decider_info info;
    float *_Atomic bias_offsets; /* [tree.candidate_count]; NULL until first needed */
};

#endif
