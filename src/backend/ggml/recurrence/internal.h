/* What the files of the GPU's recurrence share.
 *
 * A row of inputs is its channels, strengths and decays. A log's cell has one for each position of
 * a stretch. A snapshot's has the heads' states as one row, and the last taps - 1 rows of inputs. A
 * head's state is square, [key, value], since ggml's kernel takes no other. */
#ifndef SK_BACKEND_GGML_RECURRENCE_INTERNAL_H
#define SK_BACKEND_GGML_RECURRENCE_INTERNAL_H

#include "backend/ggml/cells.h"
#include "backend/route.h"

enum { SK_INPUT_PLANE, SK_STATE_PLANE };

typedef struct sk_gpu_piece {
    sk_piece piece;
    int32_t cell;
} sk_gpu_piece;

/* Rows to be copied from a tensor into a plane. Both are NULL if there are none. */
typedef struct sk_row_moves {
    ggml_tensor *from, *to;
} sk_row_moves;

/* Legs of the route that run side by side, in one call of the delta rule. Those that are shorter
 * than the wave are filled up with tokens that change nothing. */
typedef struct sk_wave {
    int32_t source; /* the wave whose states its legs go on from, or SK_NO_WAVE for snapshots */
    size_t length_class;
    size_t legs, length;
    size_t first_token;
    ggml_tensor *starts; /* [legs]: the source's legs, or cells */
    sk_row_moves snapshots;
    ggml_tensor *states; /* after it, in the layer at hand: [state, legs] */
} sk_wave;

enum { SK_NO_WAVE = -1 };

/* The step's route as inputs that all layers share, until the back end's stamp changes. They name
 * rows of a table: the step's inputs, and then those read from logs and from snapshots. */
typedef struct sk_schedule {
    uint64_t stamp;
    ggml_tensor *reads[SK_PIECE_KINDS];
    sk_row_moves writes[SK_PIECE_KINDS];
    sk_wave *waves; /* [wave_count], each after its source */
    size_t wave_count, tokens;
    ggml_tensor *taps;       /* [tokens x taps]: what each token's convolution reads */
    ggml_tensor *is_real;    /* [1, tokens]: 0 for those that only fill up */
    ggml_tensor *row_tokens; /* [the batch's rows] */
} sk_schedule;

typedef struct sk_gpu_pieces {
    sk_recurrence_shape shape;
    size_t state_size; /* a side of a head's state */
    sk_cells cells[SK_PIECE_KINDS];
    sk_route route;
    sk_schedule schedule;
} sk_gpu_pieces;

/* schedule.c. Returns false after a failure. */
bool sk_gpu_schedule(sk_gpu *gpu, sk_gpu_pieces *pool, size_t state);

/* delta_rule.c */

/* Each is [size or 1, value heads, length, legs], where the size is a side of the state. */
typedef struct sk_delta_inputs {
    ggml_tensor *queries, *keys, *values; /* queries and keys have the length 1 */
    ggml_tensor *log_decays, *strengths;
} sk_delta_inputs;

/* Moves `*states`, [state, legs], on. Gives the outputs, [size x value heads, length x legs], for
 * queries that are divided by sqrt(size); or NULL after a failure. */
ggml_tensor *sk_gpu_delta_rule(sk_gpu *gpu, const sk_delta_inputs *inputs, ggml_tensor **states);

ggml_tensor *sk_gpu_softplus(ggml_context *context, ggml_tensor *x);

/* recur.c */
saker_status sk_gpu_recur(sk_backend *backend, const sk_recurrence *op, saker_error *error);

#endif
