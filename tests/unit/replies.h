/* A tiny model, and replies from a scheduler that are checked against saker_generate's. */
#ifndef TESTS_REPLIES_H
#define TESTS_REPLIES_H

#include "support.h"

enum { TINY_VOCABULARY = 101, PAGE_TOKENS = 64, MAX_PROMPT = 1024 };

extern const char *tiny_fixture; /* may be set before the model is loaded */
extern saker_model *tiny_model;

/* A group's setup and teardown. The second checks that no state is left. */
int load_tiny_model(void **state);
int free_tiny_model(void **state);

uint64_t bytes_of_pages(size_t pages);
/* The least memory budget for a context of that many pages. */
uint64_t budget_of_pages(size_t pages);

typedef struct test_prompt {
    saker_token tokens[MAX_PROMPT];
    size_t count;
} test_prompt;

/* Adds tokens that depend on `seed`. Seeds that differ by less than 100 start differently. */
void add_noise(test_prompt *prompt, uint64_t seed, size_t count);
test_prompt noise(uint64_t seed, size_t count);

/* For random replies of `max_tokens`, which the least change of the logits would alter. */
saker_generate_options sampling(int32_t max_tokens, uint64_t seed);

saker_scheduler *start_scheduler(saker_scheduler_options options);
saker_scheduler_info describe(saker_scheduler *scheduler);
saker_request *submit(saker_scheduler *scheduler, const test_prompt *prompt,
                      const saker_generate_options *options);

/* Waits for the request and frees it. Checks that its reply is that of saker_generate, or a start
 * of that if it was cancelled, and adds the reply to the prompt. Returns the figures alone. */
saker_generation check_reply(saker_request *request, test_prompt *prompt,
                             saker_generate_options options);

/* Submits and checks one reply. Returns its reused tokens. */
size_t take_turn(saker_scheduler *scheduler, test_prompt *prompt, int32_t max_tokens);

/* Keeps the scheduler's thread in a callback, so that what is submitted meanwhile arrives together.
 * The request that does so has ended, and leaves nothing cached. */
void hold_scheduler(saker_scheduler *scheduler);
void release_scheduler(void);

#endif
