/* The step's part in layer plans: which rows may have one, and what a sequence keeps of them. */
#ifndef SK_ENGINE_SKIP_ROWS_H
#define SK_ENGINE_SKIP_ROWS_H

#include "engine/model.h"
#include "model/predictor.h"
#include "state/ledger.h"

/* Checks a row that has its position, against the earlier rows of its sequence too. If it is to be
 * measured, this gives it the room, which a cut takes back. */
saker_status sk_plan_layers(sk_batch_row *row, saker_error *error);

/* Notes that a row which stays has run. */
void sk_note_layers(const sk_batch_row *row);

/* Whether it holds, or has held, rows that skipped layers. */
bool sk_sequence_is_lossy(const saker_sequence *sequence);

/* The greatest length, up to the given one, from which the sequence can go on measuring. */
size_t sk_sequence_measured_point(const saker_sequence *sequence, const saker_predictor *predictor,
                                  size_t length);

/* Over the first `length` positions, which must be such a point and not 0. */
sk_similarity sk_sequence_similarity(const saker_sequence *sequence, size_t length);

#endif
