/* Usage: time_masks MODEL [TOKENIZER_JSON]
 *
 * Measures what grammars add to decoding, for docs/schemas.md. Each sample reply goes through the
 * model a token at a time, on one thread at 8 bits, so the grammar finds the caches as a step
 * leaves them. Each run compiles its schema anew. Another tokenizer shows the cost of another
 * vocabulary. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "saker/saker.h"

#include "base/clock.h"
#include "base/number.h"
#include "decode/grammar/builder.h"
#include "decode/grammar/matcher.h"

#define PROSE                                                                                      \
    "The harbour lies on the north side of the island, where a long wall keeps out the winter "    \
    "swell. Boats leave before dawn and return by noon, and the catch is sold on the quay. In "    \
    "summer a ferry calls twice a day, and most of its passengers walk up to the old lighthouse."
#define ORDER                                                                                      \
    "{'id': '3f2b8c1e-9d4a-4c6f-8e21-7b5a0c9d1e34', 'placed': '2024-02-29T09:30:00Z', 'email': "   \
    "'orders@example.com', 'state': 'shipped', 'lines': [{'item': 'Blue kettle', 'count': 2, "     \
    "'price': 24.5}, {'item': 'Tea, loose leaf', 'count': 12, 'price': 3.75}]}"

/* JSON is written here with ' for ". */
static const struct sample {
    const char *name, *schema, *reply;
} samples[] = {
    {"json_object", "{'type': 'object'}", ORDER},
    {"an order, with formats and bounds",
     "{'type': 'object', 'required': ['id', 'placed', 'email', 'state', 'lines'], 'properties': {"
     "'id': {'type': 'string', 'format': 'uuid'}, 'placed': {'type': 'string', 'format': "
     "'date-time'}, 'email': {'type': 'string', 'format': 'email'}, 'state': {'enum': ['open', "
     "'paid', 'shipped']}, 'lines': {'type': 'array', 'maxItems': 50, 'items': {'type': 'object', "
     "'required': ['item', 'count', 'price'], 'properties': {'item': {'type': 'string', "
     "'maxLength': 20}, 'count': {'type': 'integer', 'minimum': 1, 'maximum': 99}, 'price': "
     "{'type': 'number', 'exclusiveMinimum': 0}}}}}}",
     ORDER},
    {"a string", "{'type': 'string'}", "'" PROSE "'"},
    {"maxLength 2000", "{'type': 'string', 'maxLength': 2000}", "'" PROSE "'"},
    {"maxLength 270, nearly filled", "{'type': 'string', 'maxLength': 270}", "'" PROSE "'"},
    {"pattern ^[A-Za-z ,.]{1,300}$", "{'type': 'string', 'pattern': '^[A-Za-z ,.]{1,300}$'}",
     "'" PROSE "'"},
    {"pattern ^\\S+( \\S+)*$, maxLength 300",
     "{'type': 'string', 'pattern': '^\\\\S+( \\\\S+)*$', 'maxLength': 300}", "'" PROSE "'"},
    {"prose up to </think>", NULL, PROSE "</think>"},
};

enum { RUNS = 3 };

typedef struct bench {
    saker_model *model;
    const saker_tokenizer *tokenizer;
    int32_t model_vocabulary, vocabulary;
    float *logits;
    double compiling, matching, stepping; /* seconds */
    size_t tokens;
} bench;

static const char *with_quotes(const char *text) {
    static char swapped[2048];
    snprintf(swapped, sizeof swapped, "%s", text);
    for (char *quote; (quote = strchr(swapped, '\''));)
        *quote = '"';
    return swapped;
}

static saker_status compile(bench *self, const char *schema, saker_grammar **grammar,
                            saker_error *error) {
    if (schema)
        return saker_grammar_from_schema(self->tokenizer, with_quotes(schema), strlen(schema),
                                         grammar, error);
    sk_builder *builder;
    SK_TRY(sk_builder_create(self->tokenizer, &builder, error));
    return sk_builder_finish(builder, sk_build_text_through(builder, "</think>"), grammar, error);
}

static saker_status decode_token(bench *self, saker_sequence *sequence, sk_grammar_matcher *matcher,
                                 saker_token token, saker_error *error) {
    saker_token fed = token % self->model_vocabulary;
    double start = sk_seconds();
    SK_TRY(saker_sequence_append(sequence, &fed, 1, self->logits, NULL, error));
    double stepped = sk_seconds();
    SK_TRY(sk_grammar_mask(matcher, self->logits, error));
    SK_TRY(sk_grammar_accept(matcher, token, error));
    sk_token_list forced = {0};
    saker_status status = sk_grammar_forced(matcher, &forced, error);
    free(forced.items);
    self->matching += sk_seconds() - stepped;
    self->stepping += stepped - start;
    self->tokens++;
    return status;
}

static saker_status run(bench *self, const struct sample *sample, saker_error *error) {
    saker_prompt reply;
    SK_TRY(saker_encode(self->tokenizer, with_quotes(sample->reply), strlen(sample->reply), 0,
                        &reply, error));
    saker_grammar *grammar = NULL;
    sk_grammar_matcher *matcher = NULL;
    saker_sequence *sequence = NULL;
    double start = sk_seconds();
    saker_status status = compile(self, sample->schema, &grammar, error);
    if (status == SAKER_OK)
        status = sk_grammar_matcher_create(grammar, self->vocabulary, &matcher, error);
    self->compiling += sk_seconds() - start;
    if (status == SAKER_OK)
        status = saker_sequence_create(self->model, NULL, &sequence, error);
    for (size_t i = 0; i < reply.count && status == SAKER_OK; i++)
        status = decode_token(self, sequence, matcher, reply.tokens[i], error);
    saker_sequence_free(sequence);
    sk_grammar_matcher_free(matcher);
    saker_grammar_free(grammar);
    saker_prompt_clear(&reply);
    return status;
}

static saker_status measure(const bench *setup, saker_error *error) {
    bench self = *setup;
    saker_grammar *first;
    double start = sk_seconds();
    SK_TRY(compile(&self, "{}", &first, error));
    saker_grammar_free(first);
    printf("indexing %d tokens: %.0f ms\n", self.vocabulary, (sk_seconds() - start) * 1e3);
    printf("%-40s %7s %11s %9s %8s %6s\n", "", "tokens", "compile us", "token us", "step us",
           "share");
    for (size_t i = 0; i < SK_COUNT(samples); i++) {
        self = *setup;
        for (int runs = 0; runs < RUNS; runs++)
            SK_TRY(run(&self, samples + i, error));
        printf("%-40s %7zu %11.0f %9.0f %8.0f %5.2f%%\n", samples[i].name, self.tokens / RUNS,
               self.compiling / RUNS * 1e6, self.matching / (double)self.tokens * 1e6,
               self.stepping / (double)self.tokens * 1e6,
               100 * (self.compiling + self.matching) / self.stepping);
    }
    return SAKER_OK;
}

static saker_status measure_with(bench *self, saker_error *error) {
    saker_model_info model = {.size = sizeof model};
    saker_tokenizer_info tokenizer = {.size = sizeof tokenizer};
    saker_model_describe(self->model, &model);
    saker_tokenizer_describe(self->tokenizer, &tokenizer);
    self->model_vocabulary = model.vocabulary;
    self->vocabulary = SK_MAX(model.vocabulary, tokenizer.token_count);
    self->logits = calloc((size_t)self->vocabulary, sizeof *self->logits);
    saker_status status = self->logits ? measure(self, error) : sk_fail_memory(error);
    free(self->logits);
    return status;
}

int main(int count, char **arguments) {
    if (count < 2 || count > 3)
        return 2;
    saker_error error;
    bench self = {0};
    saker_tokenizer *tokenizer = NULL;
    saker_model_options model_options = {.size = sizeof model_options, .bits = 8, .threads = 1};
    saker_tokenizer_options options = {.size = sizeof options, .tokenizer_file = arguments[2]};
    saker_status status = saker_model_load(arguments[1], &model_options, &self.model, &error);
    if (status == SAKER_OK)
        status = saker_tokenizer_load(arguments[1], &options, &tokenizer, &error);
    self.tokenizer = tokenizer;
    if (status == SAKER_OK)
        status = measure_with(&self, &error);
    if (status != SAKER_OK)
        fprintf(stderr, "%s\n", error.message);
    saker_tokenizer_free(tokenizer);
    saker_model_free(self.model);
    return status != SAKER_OK;
}
