/* The speed to expect: the work of a token, over the rates that this machine has now. */
#include <math.h>

#include "engine/memory/rates.h"
#include "engine/model.h"
#include "saker/outline.h"

enum { MOST_DECODED_BYTES = 256 << 20, MOST_PREFILLED_BYTES = 8 << 20, PREFILLED_TOKENS = 96 };

typedef struct load {
    double weights, bytes;
} load;

/* What one token is multiplied by. */
typedef struct work {
    load dense, head, experts;
    double chosen_share;      /* of a layer's experts */
    const sk_weight *typical; /* an expert's matrix, or else the largest of the layers */
} work;

static work find_work(const sk_network *network) {
    const sk_routing *routing = network->mixtures ? &network->mixtures->routing : NULL;
    work found = {.chosen_share = routing ? (double)routing->chosen / routing->experts : 0,
                  .typical = network->weights};
    double best = 0;
    for (const sk_weight *weight = network->weights; weight; weight = weight->next) {
        sk_role role = weight->role;
        if (role == SK_ROLE_EMBEDDING || role == SK_ROLE_TABLE || role == SK_ROLE_VECTOR ||
            weight->layer == network->shape.layers)
            continue;
        bool is_expert = role == SK_ROLE_EXPERT, is_head = role == SK_ROLE_HEAD;
        double size = (double)weight->matrix.rows * (double)weight->matrix.columns;
        double share = is_expert ? found.chosen_share : 1;
        load *part = is_expert ? &found.experts : is_head ? &found.head : &found.dense;
        part->weights += share * size;
        part->bytes += share * (double)sk_matrix_bytes(&weight->matrix);
        double merit = is_expert ? INFINITY : is_head ? 0 : size;
        if (merit > best) {
            best = merit;
            found.typical = weight;
        }
    }
    return found;
}

static saker_status measure(saker_model *model, const work *token, saker_forecast *forecast,
                            saker_error *error) {
    const sk_matrix *form = &token->typical->matrix;
    size_t bytes = (size_t)(token->dense.bytes + token->head.bytes + token->experts.bytes);
    SK_TRY(sk_measure_products(model->backend, *form, SK_MIN(bytes, (size_t)MOST_DECODED_BYTES), 1,
                               &forecast->weight_rate, error));
    forecast->weight_rate *= (double)sk_matrix_bytes(form) / (double)(form->rows * form->columns);
    SK_TRY(sk_measure_products(model->backend, *form, SK_MIN(bytes, (size_t)MOST_PREFILLED_BYTES),
                               PREFILLED_TOKENS, &forecast->product_rate, error));
    forecast->product_rate *= PREFILLED_TOKENS;
    if (!model->memory.expert_cache_bytes)
        return SAKER_OK;
    bool read_in_place = !forecast->from_config && !model->converted_bytes;
    return sk_measure_disk(read_in_place ? token->typical->tensor->path : NULL,
                           &forecast->disk_rate, error);
}

/* Reads overlap the experts' products, but not the rest, which the routers wait for. */
static void derive_speeds(const saker_memory_info *memory, const work *token,
                          saker_forecast *forecast) {
    double rows = memory->prompt_rows, decode_reading = 0, prefill_reading = 0;
    if (memory->expert_cache_bytes) {
        double missed =
            1 - fmin((double)memory->expert_cache_bytes / (double)memory->expert_bytes, 1);
        double met_by_prompt = 1 - pow(1 - token->chosen_share, rows);
        forecast->read_bytes_per_token = missed * token->experts.bytes;
        decode_reading = forecast->read_bytes_per_token / forecast->disk_rate;
        prefill_reading = decode_reading / token->chosen_share * met_by_prompt / rows;
    }
    forecast->decode_rate =
        1 / ((token->dense.bytes + token->head.bytes) / forecast->weight_rate +
             fmax(token->experts.bytes / forecast->weight_rate, decode_reading));
    forecast->prefill_rate =
        1 / (token->dense.weights / forecast->product_rate +
             fmax(token->experts.weights / forecast->product_rate, prefill_reading));
}

saker_status saker_model_forecast(saker_model *model, saker_forecast *forecast,
                                  saker_error *error) {
    if (!model->is_outline)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "a forecast is made from a model's outline");
    work token = find_work(&model->network);
    saker_forecast ours = {.from_config = sk_checkpoint_is_bare(model->checkpoint),
                           .source_bytes = model->source_bytes,
                           .converted_bytes = model->converted_bytes,
                           .active_parameters = (uint64_t)llround(
                               token.dense.weights + token.head.weights + token.experts.weights)};
    if (!model->on_gpu) { /* whose speed a lone product does not foretell */
        sk_turn_begin(&model->turns, SK_GUEST);
        saker_status status = measure(model, &token, &ours, error);
        sk_turn_end(&model->turns);
        SK_TRY(status);
        derive_speeds(&model->memory, &token, &ours);
    }
    sk_info_write(forecast, &ours, sizeof ours);
    return SAKER_OK;
}
