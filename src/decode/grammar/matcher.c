#include "decode/grammar/matcher.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/number.h"
#include "decode/grammar/forced.h"

/* Beyond this the automaton is dropped, and only the states of the reply itself are built again. */
#define SPARE_MEMORY ((size_t)16 << 20)

struct sk_grammar_matcher {
    const saker_grammar *grammar;
    size_t vocabulary;
    saker_tokenizer_info tokenizer;
    sk_token_list tokens;
    sk_state *states; /* [tokens.count + 1], the one before each token and the present one */
    size_t states_capacity;
    size_t memory_limit;
    uint64_t *allowed; /* a set of tokens, large enough for the model and the tokenizer */
    size_t allowed_words;
    sk_masker masker;
};

static sk_state present(const sk_grammar_matcher *matcher) {
    return matcher->states[matcher->tokens.count];
}

/* Reports a failure of the automaton. Otherwise it gets a fresh allowance of steps. */
static saker_status check(sk_grammar_matcher *matcher, saker_error *error) {
    sk_automaton *automaton = &matcher->masker.automaton;
    automaton->steps = 0;
    if (automaton->error.status != SAKER_OK && error)
        *error = automaton->error;
    return automaton->error.status;
}

static bool is_end_token(const sk_grammar_matcher *matcher, saker_token token) {
    for (size_t i = 0; i < matcher->tokenizer.end_token_count; i++)
        if (matcher->tokenizer.end_tokens[i] == token)
            return true;
    return false;
}

static sk_state state_after(sk_grammar_matcher *matcher, sk_state state, saker_token token) {
    sk_automaton *automaton = &matcher->masker.automaton;
    sk_bytes bytes = sk_token_bytes(matcher->grammar->index, token);
    if (!is_end_token(matcher, token))
        return bytes.size ? sk_masker_take(&matcher->masker, state, bytes)
                          : sk_automaton_take_token(automaton, state, token);
    return automaton->facts[state].may_end ? SK_ENDED
                                           : sk_automaton_take_token(automaton, state, token);
}

/* Builds the states of the tokens accepted so far, in an empty automaton. */
static saker_status replay(sk_grammar_matcher *matcher, saker_error *error) {
    sk_automaton *automaton = &matcher->masker.automaton;
    matcher->states[0] = sk_automaton_start(automaton, matcher->grammar->root);
    for (size_t i = 0; i < matcher->tokens.count; i++) {
        SK_TRY(check(matcher, error));
        matcher->states[i + 1] = state_after(matcher, matcher->states[i], matcher->tokens.items[i]);
    }
    matcher->memory_limit = 2 * sk_automaton_memory(automaton) + SPARE_MEMORY;
    return check(matcher, error);
}

static saker_status start(sk_grammar_matcher *matcher, saker_error *error) {
    const saker_grammar *grammar = matcher->grammar;
    matcher->masker.automaton.grammar = grammar;
    matcher->tokenizer.size = sizeof matcher->tokenizer;
    saker_tokenizer_describe(grammar->tokenizer, &matcher->tokenizer);
    matcher->allowed_words = SK_MAX(matcher->vocabulary / 64 + 1, grammar->index->words);
    matcher->allowed = calloc(matcher->allowed_words, sizeof *matcher->allowed);
    if (!matcher->allowed || !SK_RESERVE(matcher->states, matcher->states_capacity, 1))
        return sk_fail_memory(error);
    return replay(matcher, error);
}

saker_status sk_grammar_matcher_create(const saker_grammar *grammar, int32_t vocabulary,
                                       sk_grammar_matcher **matcher, saker_error *error) {
    *matcher = calloc(1, sizeof **matcher);
    if (!*matcher)
        return sk_fail_memory(error);
    (*matcher)->grammar = grammar;
    (*matcher)->vocabulary = (size_t)SK_MAX(vocabulary, 0);
    saker_status status = start(*matcher, error);
    if (status != SAKER_OK) {
        sk_grammar_matcher_free(*matcher);
        *matcher = NULL;
    }
    return status;
}

void sk_grammar_matcher_free(sk_grammar_matcher *matcher) {
    if (!matcher)
        return;
    sk_masker_free(&matcher->masker);
    free(matcher->tokens.items);
    free(matcher->states);
    free(matcher->allowed);
    free(matcher);
}

static void allow_control_tokens(sk_grammar_matcher *matcher) {
    const sk_automaton *automaton = &matcher->masker.automaton;
    for (size_t i = 0; i < matcher->tokenizer.end_token_count; i++) {
        size_t token = (size_t)matcher->tokenizer.end_tokens[i];
        if (token < matcher->vocabulary)
            (sk_grammar_may_end(matcher) ? sk_bit_set : sk_bit_clear)(matcher->allowed, token);
    }
    size_t count;
    const sk_thread *threads = sk_threads_of(automaton, present(matcher), &count);
    for (size_t i = 0; i < count; i++) {
        sk_rule_shape shape = sk_shape_of(matcher->grammar, threads[i].rule);
        if (shape.kind == SK_RULE_TOKEN)
            sk_bit_set(matcher->allowed, shape.first);
    }
}

/* Returns whether any token is allowed. */
static bool apply(const uint64_t *allowed, float *logits, size_t count) {
    uint64_t any = 0;
    size_t done = 0;
    for (; done + 64 <= count; done += 64) {
        uint64_t word = allowed[done / 64];
        float *block = logits + done;
        any |= word;
        if (!word)
            for (size_t i = 0; i < 64; i++)
                block[i] = -INFINITY;
        else
            for (uint64_t banned = ~word; banned; banned &= banned - 1)
                block[sk_lowest_bit(banned)] = -INFINITY;
    }
    for (; done < count; done++) {
        any |= sk_bit_get(allowed, done);
        if (!sk_bit_get(allowed, done))
            logits[done] = -INFINITY;
    }
    return any != 0;
}

saker_status sk_grammar_mask(sk_grammar_matcher *matcher, float *logits, saker_error *error) {
    SK_TRY(check(matcher, error));
    if (sk_automaton_memory(&matcher->masker.automaton) > matcher->memory_limit) {
        sk_masker_free(&matcher->masker);
        SK_TRY(replay(matcher, error));
    }
    const uint64_t *plain = sk_masker_tokens(&matcher->masker, present(matcher));
    if (!plain)
        return check(matcher, error);
    memcpy(matcher->allowed, plain, matcher->grammar->index->words * sizeof *plain);
    allow_control_tokens(matcher);
    if (!apply(matcher->allowed, logits, matcher->vocabulary))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "the model has no token that can continue the grammar");
    return SAKER_OK;
}

saker_status sk_grammar_accept(sk_grammar_matcher *matcher, saker_token token, saker_error *error) {
    SK_TRY(check(matcher, error));
    sk_state next = state_after(matcher, present(matcher), token);
    SK_TRY(check(matcher, error));
    if (next == SK_DEAD)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "the grammar does not allow token %d at position %zu", token,
                       matcher->tokens.count);
    if (!SK_RESERVE(matcher->states, matcher->states_capacity, matcher->tokens.count + 2))
        return sk_fail_memory(error);
    SK_TRY(sk_token_list_add(&matcher->tokens, token, error));
    matcher->states[matcher->tokens.count] = next;
    return SAKER_OK;
}

void sk_grammar_rewind(sk_grammar_matcher *matcher, size_t position) {
    matcher->tokens.count = SK_MIN(matcher->tokens.count, position);
}

bool sk_grammar_may_end(const sk_grammar_matcher *matcher) {
    const sk_automaton *automaton = &matcher->masker.automaton;
    return automaton->error.status == SAKER_OK && automaton->facts[present(matcher)].may_end;
}

bool sk_grammar_is_complete(const sk_grammar_matcher *matcher) {
    return sk_grammar_may_end(matcher) && present(matcher) == SK_ENDED;
}

saker_status sk_grammar_forced(sk_grammar_matcher *matcher, sk_token_list *tokens,
                               saker_error *error) {
    SK_TRY(check(matcher, error));
    size_t start = tokens->count;
    saker_status status =
        sk_find_forced(&matcher->masker, present(matcher), &matcher->tokens, tokens, error);
    if (status == SAKER_OK)
        status = check(matcher, error);
    size_t end = start;
    while (status == SAKER_OK && end < tokens->count &&
           (size_t)tokens->items[end] < matcher->vocabulary &&
           !is_end_token(matcher, tokens->items[end]))
        end++;
    tokens->count = end;
    return status;
}
