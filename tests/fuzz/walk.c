#include "walk.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "decode/grammar/matcher.h"
#include "text/text.h"

enum { MAX_VOCABULARY = 1024, MAX_CHOICES = 12 };

typedef struct walker {
    sk_grammar_matcher *matcher;
    const sk_tokenizer *tokenizer;
    sk_detokenizer spelling;
    sk_buffer *text;
    uint64_t random;
} walker;

static bool take(walker *self, saker_token token) {
    if (!fuzz_ok(sk_grammar_accept(self->matcher, token, &fuzz_error)))
        return false;
    sk_detokenize(self->tokenizer, &self->spelling, token, self->text);
    return true;
}

/* Takes what is forced, or else any token that the mask leaves. False if there is only the end, or
 * a limit is in the way. */
static bool choose(walker *self) {
    sk_token_list forced = {0};
    bool going = fuzz_ok(sk_grammar_forced(self->matcher, &forced, &fuzz_error));
    for (size_t i = 0; going && i < forced.count; i++)
        going = take(self, forced.items[i]);
    free(forced.items);
    if (!going || sk_grammar_may_end(self->matcher))
        return false;

    float logits[MAX_VOCABULARY] = {0};
    saker_status status = sk_grammar_mask(self->matcher, logits, &fuzz_error);
    REQUIRE(status == SAKER_OK || status == SAKER_ERROR_LIMIT);
    if (status != SAKER_OK)
        return false;
    saker_token token = (saker_token)(sk_mix(self->random++) % MAX_VOCABULARY);
    while (isinf(logits[token]))
        token = (token + 1) % MAX_VOCABULARY;
    return take(self, token);
}

bool fuzz_walk(const saker_grammar *grammar, sk_bytes wish, sk_buffer *text) {
    walker self = {.tokenizer = sk_text_tokenizer(sk_grammar_tokenizer(grammar)),
                   .text = text,
                   .random = wish.size};
    MUST(sk_grammar_matcher_create(grammar, MAX_VOCABULARY, &self.matcher, &fuzz_error));
    sk_token_list wished = {0};
    fuzz_ok(sk_tokenizer_encode(self.tokenizer, &(sk_encode_input){.text = wish}, &wished,
                                &fuzz_error));
    size_t next = 0;
    for (int choices = 0; choices < MAX_CHOICES; choices++) {
        while (next < wished.count && !sk_grammar_is_complete(self.matcher) &&
               take(&self, wished.items[next]))
            next++;
        if (!choose(&self))
            break;
    }
    bool is_whole = sk_grammar_may_end(self.matcher);
    sk_grammar_matcher_free(self.matcher);
    free(wished.items);
    return is_whole;
}

bool fuzz_is_json(const sk_buffer *text) {
    json_tokener *reader = json_tokener_new();
    json_tokener_set_flags(reader, JSON_TOKENER_STRICT);
    json_object_put(
        json_tokener_parse_ex(reader, text->size ? text->data : "", (int)text->size + 1));
    enum json_tokener_error outcome = json_tokener_get_error(reader);
    json_tokener_free(reader);
    return outcome == json_tokener_success || outcome == json_tokener_error_depth;
}
