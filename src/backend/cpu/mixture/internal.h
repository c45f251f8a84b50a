/* What the files of the CPU's mixture share. A pick is one row's choice of one expert, and has the
 * number row x chosen + rank. */
#ifndef SK_BACKEND_CPU_MIXTURE_INTERNAL_H
#define SK_BACKEND_CPU_MIXTURE_INTERNAL_H

#include "backend/cpu/product.h"
#include "backend/mixture.h"

typedef struct sk_pick {
    int32_t expert;
    float weight;
} sk_pick;

/* One expert of a wave. */
typedef struct sk_errand {
    sk_matrix matrices[SK_EXPERT_MATRICES];
    sk_form inputs[SK_EXPERT_MATRICES];
    const int32_t *picks; /* [count] */
    size_t count;
    size_t first_inner; /* its place in the mixer's `inner` */
    size_t first_tile;  /* among the token tiles of the errands that run together */
} sk_errand;

typedef struct sk_mixer {
    /* The batch plan, from `route` until `mix`. */
    sk_pick *picks;   /* [rows x chosen] */
    int32_t *grouped; /* the picks' numbers, expert by expert and then row by row */
    size_t pick_capacity, grouped_capacity;
    int32_t counts[SK_MAX_EXPERTS], starts[SK_MAX_EXPERTS]; /* of each expert's run in `grouped` */
    int32_t needed[SK_MAX_EXPERTS]; /* [needed_count]: the experts with picks, as first seen */
    size_t needed_count;

    sk_errand *errands;
    size_t errand_capacity;
    sk_pages forms;      /* the errands' inputs */
    sk_cpu_rows inner;   /* their activations */
    sk_cpu_rows outputs; /* of each pick, unweighted */
} sk_mixer;

/* route.c. Makes the plan from SK_AFFINITIES. */
saker_status sk_mixer_plan(sk_cpu *cpu, const sk_routing *routing, saker_error *error);

/* Ranks a row's experts. `room` is [3][sk_cpu_stride(experts)]. */
void sk_route_row(const sk_kernels *kernels, const sk_routing *routing, const float *logits,
                  float *room, sk_pick *picks);

/* wave.c. Fills the outputs of the first `count` errands, whose matrices and picks are set. */
saker_status sk_mixer_run_wave(sk_cpu *cpu, const sk_mixture *mixture, size_t count,
                               saker_error *error);

#endif
