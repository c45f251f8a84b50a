/* What a model will need, known before it is loaded, converted or even downloaded. */
#ifndef SAKER_OUTLINE_H
#define SAKER_OUTLINE_H

#include "saker/model.h"

/* Gives a model that describes itself as the loaded one would, but has no sequences. It goes by the
 * config and the tensors' shapes, or by the config alone where a folder lacks its weights. A budget
 * that is too small is no failure here. Drafters are left out. */
SAKER_API saker_status saker_model_outline(const char *path, const saker_model_options *options,
                                           saker_model **model, saker_error *error);

typedef struct saker_forecast {
    size_t size;
    bool from_config;           /* alone, so the sizes are estimates */
    uint64_t source_bytes;      /* the weights as they are published */
    uint64_t converted_bytes;   /* what loading adds to the cache folder; 0 if used as stored */
    uint64_t active_parameters; /* that one token is multiplied by */

    /* Measured now, in a second. For a GPU these are 0, as are the speeds. */
    double weight_rate;  /* bytes that one token is multiplied by */
    double product_rate; /* multiply-accumulates of many tokens */
    double disk_rate;    /* bytes; 0 if nothing streams */

    /* What those allow at a short context, if all experts are equally likely. */
    double read_bytes_per_token;      /* from disk, while decoding */
    double decode_rate, prefill_rate; /* tokens a second */
} saker_forecast;

/* Fills `forecast`, whose size the caller has set, for a model from saker_model_outline. It takes
 * about a second and up to 256 MB. */
SAKER_API saker_status saker_model_forecast(saker_model *model, saker_forecast *forecast,
                                            saker_error *error);

#endif
