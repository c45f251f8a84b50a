#include "server/reply.h"

#include <math.h>

#include "server/experts/choice.h"

server_text reply_join(const reply_choice *choice, reply_part_kind kind, server_text *out) {
    server_text joined = {0};
    for (size_t i = 0; i < choice->part_count; i++)
        if (choice->parts[i].kind == kind)
            text_append(&joined, choice->parts[i].text.data, choice->parts[i].text.length);
    out->failed |= joined.failed;
    return joined;
}

const char *reply_mode(const server_reply *reply) {
    return reply->usage.skip.early ? "early" : "full";
}

static void write_pipeline(const server_reply *reply, server_text *out) {
    const server_expert *expert = reply->choice->expert;
    const expert_route *route = &reply->choice->route;
    const saker_skip_report *skip = &reply->usage.skip;
    if (expert)
        text_json(out, "'x_rushd':{'expert':%s,'route':%s,'probability':%g,'router_ms':%g",
                  expert->entry->name, route_kind_names[route->kind], route->probability,
                  route->seconds * 1e3);
    else
        text_json(out, "'x_rushd':{'expert':null");
    text_json(out, "'mode':%s,'nci':%g,'saved_layers':%lld", reply_mode(reply),
              skip->measured ? skip->nci : NAN, (long long)skip->saved_layers);
    if (skip->measured)
        text_json(out, "'fidelity':%g", skip->fidelity);
    text_json(out, "'elapsed_ms':%g}", reply->usage.elapsed_seconds * 1e3);
}

void reply_write_pipeline_if_used(const server_reply *reply, server_text *out) {
    if (reply->choices->finish != REPLY_UNFINISHED &&
        (reply->choice->expert || reply->usage.skip.measured))
        write_pipeline(reply, out);
}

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
    if (usage->drafted_tokens)
        text_json(out, "'draft_n':%zu,'draft_n_accepted':%zu", usage->drafted_tokens,
                  usage->accepted_tokens);
    text_json(out, "}");
    write_pipeline(reply, out);
}
