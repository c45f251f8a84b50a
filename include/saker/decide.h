/* Decisions: given a text and a schema of boolean and enum fields, answer every field at once,
 * with probabilities, and without generating a token. */
#ifndef SAKER_DECIDE_H
#define SAKER_DECIDE_H

#include "saker/common.h"
#include "saker/model.h"

#define SAKER_MAX_FIELDS 4096
#define SAKER_MAX_CHOICES 65536   /* of all fields together */
#define SAKER_MAX_NAME_BYTES 1024 /* of a field's name, and of a choice */

/* The fields to answer. Immutable, and tied to no model. */
typedef struct saker_schema saker_schema;

/* Reads an object of fields, a JSON Schema of an object, or a preset that holds either. */
SAKER_API saker_status saker_schema_parse(const char *json, size_t length, saker_schema **schema,
                                          saker_error *error);
SAKER_API void saker_schema_free(saker_schema *schema);

/* Fails, with its path, on a key that one object of valid JSON has twice. saker_schema_parse does
 * this too; call it on JSON that another parser reads first, which would drop one of the two. */
SAKER_API saker_status saker_schema_check_keys(const char *text, size_t length, saker_error *error);

typedef enum saker_field_type {
    SAKER_FIELD_BOOLEAN = 1, /* its choices are "true" and "false", in that order */
    SAKER_FIELD_ENUM = 2,
} saker_field_type;

/* Lent by a schema for its lifetime. The strings are UTF-8, and an absent description is "". */
typedef struct saker_field {
    const char *name;
    const char *description;
    saker_field_type type;
    size_t choice_count;
    const char *const *choices;             /* [choice_count] */
    const char *const *choice_descriptions; /* [choice_count] */
} saker_field;

SAKER_API size_t saker_schema_field_count(const saker_schema *schema);

/* NULL past the last field. */
SAKER_API const saker_field *saker_schema_field(const saker_schema *schema, size_t index);

/* The sample text of a preset, or NULL. */
SAKER_API const char *saker_schema_context(const saker_schema *schema);

/* The schema as JSON on one line, without a preset's other members. */
SAKER_API const char *saker_schema_json(const saker_schema *schema);

/* A schema compiled for one model. Its first use runs the schema's part of the prompt, whose state
 * it keeps from then on. Any number of threads may use one, also beside a scheduler. */
typedef struct saker_decider saker_decider;

typedef struct saker_profile saker_profile;

typedef struct saker_decider_options {
    size_t size;
    const saker_profile *profile; /* fitted for this model and schema; borrowed */
    int32_t
        max_context; /* most tokens of the schema, a text and an answer; 0: the trained length */
} saker_decider_options;

/* Runs no step, but for a short one that checks a profile. The model, the schema and the profile
 * must outlive the decider. */
SAKER_API saker_status saker_decider_create(saker_model *model, const saker_schema *schema,
                                            const saker_decider_options *options,
                                            saker_decider **decider, saker_error *error);
SAKER_API void saker_decider_free(saker_decider *decider);

typedef struct saker_decider_info {
    size_t size;
    size_t schema_tokens; /* of the prompt's cached part */
    uint64_t state_bytes; /* about what the decider holds for them, once it has been used */
} saker_decider_info;

/* Fills `info`, whose size the caller has set. */
SAKER_API void saker_decider_describe(const saker_decider *decider, saker_decider_info *info);

typedef struct saker_decide_options {
    size_t size;
    double temperature; /* divides the candidates' logits; at least 1e-4; 0: 1. Not for a profile */
    /* Give every choice its probability, as an exact model or a profile does anyway. Otherwise a
     * large field's unlikely branches stay unexpanded, though never one of its best five choices.
     */
    bool expand_all;
    bool valid_mass; /* also measure each answer's `valid_mass`; not for a profile with heads */
    /* Correct for the choices that the model favours whatever the text, as all but an exact model
     * do anyway. The first call that corrects costs three more texts. Not for a profile. */
    bool remove_bias;
    /* With a profile: give each answer a set of choices that lacks the right one at most this
     * often. Above 0 and below 1; 0: no sets. */
    double error_rate;
    saker_cancel_fn *cancel; /* polled between layers */
    void *user;
    /* Search a large field only until its best choice is certain, which takes fewer rows. That
     * choice and its probability stay the same, and the JSON shows no other. */
    bool best_only;
    /* Correct no field, so that probabilities are the model's own. An exact model does so unless
     * `remove_bias` is set. Not for a profile. */
    bool keep_bias;
} saker_decide_options;

/* The answers for one text. It borrows the schema, but not the decider. */
typedef struct saker_decision saker_decision;

/* `text` is UTF-8, and stays text whatever it holds. One that is too long is SAKER_ERROR_LIMIT. */
SAKER_API saker_status saker_decide(saker_decider *decider, const char *text, size_t length,
                                    const saker_decide_options *options, saker_decision **decision,
                                    saker_error *error);
SAKER_API void saker_decision_free(saker_decision *decision);

typedef struct saker_text {
    const char *data; /* [length] */
    size_t length;
} saker_text;

/* Decides `count` texts in shared steps, each exactly as saker_decide would. A bad text spoils no
 * other: its `decisions[i]` is NULL, and `errors[i]` says why. If the call itself fails, as when
 * it is cancelled, all decisions are NULL. */
SAKER_API saker_status saker_decide_batch(saker_decider *decider, const saker_text *texts,
                                          size_t count, const saker_decide_options *options,
                                          saker_decision **decisions, saker_error *errors,
                                          saker_error *error);

/* Lent by a decision for its lifetime. */
typedef struct saker_answer {
    size_t choice;               /* the likeliest, the first in a tie */
    const double *probabilities; /* [choice_count]; with `unexpanded_mass`, they sum to 1 */
    double unexpanded_mass;      /* shared by the choices that were not scored, which have 0 */
    /* How much of the model's whole distribution fell on valid tokens where the choices first
     * part. NaN unless it was asked for. */
    double valid_mass;
    const bool *in_set; /* [choice_count] with an error rate, else NULL */
    bool unsure;        /* the set is anything but `choice` alone */
} saker_answer;

/* NULL past the last field. */
SAKER_API const saker_answer *saker_decision_answer(const saker_decision *decision, size_t field);

typedef struct saker_decision_info {
    size_t size;
    size_t prompt_tokens; /* the schema, the text and the template around them */
    size_t reused_tokens; /* of those, which were not computed for this text */
    size_t suffix_tokens; /* rows after the prompt, for all fields and branches */
    size_t steps;         /* that ran those rows */
    /* A step's time is shared out by rows: among texts, and between prompt and suffixes. */
    double seconds, prefill_seconds, suffix_seconds;
    bool calibrated; /* by a profile */
} saker_decision_info;

/* Fills `info`, whose size the caller has set. */
SAKER_API void saker_decision_describe(const saker_decision *decision, saker_decision_info *info);

/* The result as a JSON object on one line. Free `*json` with saker_free. `length` may be NULL. */
SAKER_API saker_status saker_decision_json(const saker_decision *decision, char **json,
                                           size_t *length, saker_error *error);

typedef struct saker_naive_options {
    size_t size;
    /* Called for each generated token with the text that it adds: valid UTF-8, maybe empty, and
     * without a NUL after it. Joined, the pieces are the result's `raw_text`. */
    void (*on_token)(void *user, const char *text, size_t length);
    saker_cancel_fn *cancel; /* polled between layers */
    void *user;
} saker_naive_options;

/* The baseline: after the same prompt the model writes the JSON itself, greedily and unconstrained,
 * and no profile applies. `*json` is a report on one line of what it wrote and whether that fits
 * the schema; free it with saker_free. `json_length` may be NULL. */
SAKER_API saker_status saker_decide_naive(saker_decider *decider, const char *text, size_t length,
                                          const saker_naive_options *options, char **json,
                                          size_t *json_length, saker_error *error);

#endif
