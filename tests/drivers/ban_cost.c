/* Times replies with and without 1,000 banned phrases that do not occur: ban_cost MODEL BITS.
 * Each phrase is a piece of the reply with a wrong last letter, so some are always half matched.
 * The two replies take turns step by step, so that the machine's noise falls on both. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "engine/generator.h"

enum { PHRASES = 1000, PIECE_BYTES = 20, TOKENS = 256, ROUNDS = 5, ROWS = 64 };

static const char question[] =
    "{\"messages\": [{\"role\": \"user\", \"content\": \"Write a long essay on falconry.\"}]}";

typedef struct runner {
    saker_generate_options options;
    saker_sequence *sequence;
    sk_generator *generator;
    saker_generation reply;
    double seconds, step_seconds;
} runner;

static saker_model *model;
static saker_prompt prompt;
static saker_error error;

static saker_status start(runner *run) {
    SK_TRY(saker_sequence_create(model, NULL, &run->sequence, &error));
    double before = sk_seconds();
    SK_TRY(sk_generator_create(model, prompt.tokens, prompt.count, &run->options, &run->generator,
                               &error));
    run->seconds += sk_seconds() - before;
    sk_generator_attach(run->generator, run->sequence);
    return SAKER_OK;
}

static saker_status step(runner *run) {
    saker_row rows[ROWS];
    size_t count;
    double before = sk_seconds();
    SK_TRY(sk_generator_plan(run->generator, rows, ROWS, &count, &error));
    double planned = sk_seconds();
    SK_TRY(saker_step(model, rows, count, sizeof *rows, NULL, &error));
    run->step_seconds += sk_seconds() - planned;
    SK_TRY(sk_generator_advance(run->generator, &error));
    run->seconds += sk_seconds() - before;
    return SAKER_OK;
}

static saker_status finish(runner *run) {
    saker_generation_clear(&run->reply);
    SK_TRY(sk_generator_result(run->generator, &run->reply, &error));
    sk_generator_free(run->generator);
    saker_sequence_free(run->sequence);
    return SAKER_OK;
}

static saker_status race(runner runs[2]) {
    SK_TRY(start(&runs[0]));
    SK_TRY(start(&runs[1]));
    for (int turn = 0; sk_generator_phase(runs[0].generator) != SK_PHASE_FINISHED; turn++) {
        SK_TRY(step(&runs[turn % 2]));
        SK_TRY(step(&runs[1 - turn % 2]));
    }
    SK_TRY(finish(&runs[0]));
    SK_TRY(finish(&runs[1]));
    if (strcmp(runs[0].reply.text, runs[1].reply.text) != 0)
        return sk_fail(&error, SAKER_ERROR_FORMAT, "a phrase did occur");
    return SAKER_OK;
}

static void make_phrases(const saker_generation *reply, const char **list) {
    static char phrases[PHRASES][PIECE_BYTES + 2];
    for (size_t i = 0; i < PHRASES; i++) {
        for (size_t j = 0; j < PIECE_BYTES; j++)
            phrases[i][j] = (char)(reply->text[(i + j) % reply->length] & 0x7f);
        phrases[i][PIECE_BYTES] = '~';
        list[i] = phrases[i];
    }
}

static saker_status measure(const char *path, int32_t bits) {
    saker_model_options settings = {.size = sizeof settings, .bits = bits, .threads = 1};
    SK_TRY(saker_model_load(path, &settings, &model, &error));
    const saker_tokenizer *tokenizer;
    SK_TRY(saker_model_tokenizer(model, &tokenizer, &error));
    SK_TRY(saker_encode_chat(tokenizer, question, strlen(question), &prompt, &error));
    runner plain = {
        .options = {.size = sizeof plain.options, .max_tokens = TOKENS, .ignore_eos = true},
        .reply.size = sizeof plain.reply};
    runner runs[2] = {plain, plain};
    SK_TRY(race(runs));
    const char *phrases[PHRASES];
    make_phrases(&runs[0].reply, phrases);
    runs[1].options.banned_phrases = phrases;
    runs[1].options.banned_phrase_count = PHRASES;

    for (int round = 0; round < ROUNDS; round++) {
        runs[0].seconds = runs[0].step_seconds = runs[1].seconds = runs[1].step_seconds = 0;
        SK_TRY(race(runs));
        printf("without %.1f ms (%.2f outside steps), with %.1f ms (%.2f): %+.2f%%\n",
               1e3 * runs[0].seconds, 1e3 * (runs[0].seconds - runs[0].step_seconds),
               1e3 * runs[1].seconds, 1e3 * (runs[1].seconds - runs[1].step_seconds),
               100 * (runs[1].seconds / runs[0].seconds - 1));
    }
    saker_generation_clear(&runs[0].reply);
    saker_generation_clear(&runs[1].reply);
    saker_prompt_clear(&prompt);
    saker_model_free(model);
    return SAKER_OK;
}

int main(int count, char **arguments) {
    if (count != 3)
        sk_error_set(&error, SAKER_ERROR_ARGUMENT, "usage: ban_cost MODEL BITS");
    else if (measure(arguments[1], (int32_t)strtol(arguments[2], NULL, 10)) == SAKER_OK)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
