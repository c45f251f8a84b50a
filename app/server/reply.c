#include "server/reply.h"

/* The first token of each choice comes with the prefill, so the rate leaves it out. */
void reply_write_report(const server_reply *reply, server_text *out) {
    const reply_usage *usage = &reply->usage;
    size_t computed = usage->prompt_tokens - usage->cached_tokens;
    double decoded = (double)usage->completion_tokens - (double)reply->choice_count;
    text_json(out, "'timings':{'cache_n':%zu,'prompt_n':%zu,'prompt_ms':%g,'prompt_per_second':%g",
              usage->cached_tokens, computed, usage->prefill_seconds * 1e3,
              (double)computed / usage->prefill_seconds);
    text_json(out, "'predicted_n':%zu,'predicted_ms':%g", usage->completion_tokens,
              usage->decode_seconds * 1e3);
    if (decoded > 0)
        text_json(out, "'predicted_per_second':%g", decoded / usage->decode_seconds);
    text_json(out, "},'x_rushd':{'expert':null,'mode':'full','nci':null,'saved_layers':0");
    text_json(out, "'elapsed_ms':%g}", usage->elapsed_seconds * 1e3);
}
