#include "cli/figures.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "cli/object.h"
#include "cli/output.h"
#include "cli/traffic.h"

static const char *finish_reason(saker_finish finish) {
    if (finish == SAKER_FINISH_LENGTH)
        return "length";
    return finish == SAKER_FINISH_CANCELLED ? "cancelled" : "stop";
}

saker_status cli_print_reply_json(const saker_generation *reply, const saker_memory_info *memory,
                                  saker_error *error) {
    cli_object result = {0};
    cli_add_bytes(&result, "text", reply->text, reply->length);
    cli_add_tokens(&result, "tokens", reply->tokens, reply->count);
    cli_add_text(&result, "finish_reason", finish_reason(reply->finish));
    cli_add_count(&result, "prompt_tokens", reply->prompt_tokens);
    cli_add_count(&result, "cached_tokens", reply->reused_tokens);
    cli_add_number(&result, "prefill_seconds", reply->prefill_seconds);
    cli_add_number(&result, "decode_seconds", reply->decode_seconds);
    cli_add_count(&result, "steps", reply->steps);
    cli_add_count(&result, "drafted", reply->drafted);
    cli_add_count(&result, "accepted", reply->accepted);
    const saker_skip_report *skip = &reply->skip;
    cli_add_text(&result, "mode", skip->early ? "early" : "full");
    cli_add_number(&result, "nci", skip->measured ? skip->nci : NAN);
    cli_add_number(&result, "fidelity", skip->measured ? skip->fidelity : NAN);
    cli_add_integer(&result, "saved_layers", skip->saved_layers);
    cli_add_traffic(&result, memory);
    return cli_print_object(&result, true, error);
}

static void note_skip(const saker_skip_report *skip) {
    if (skip->early)
        cli_note("early exit: NCI %.3f, fidelity %.3f; %" PRId64 " layer passes saved", skip->nci,
                 skip->fidelity, skip->saved_layers);
    else if (skip->measured)
        cli_note("no early exit: NCI %.3f, fidelity %.3f; see --nci-threshold and "
                 "--fidelity-threshold",
                 skip->nci, skip->fidelity);
}

void cli_note_figures(const saker_generation *reply) {
    if (reply->count == 0)
        return;
    size_t computed = reply->prompt_tokens - reply->reused_tokens;
    char kept[64] = "", decode_rate[64] = "";
    if (reply->reused_tokens)
        snprintf(kept, sizeof kept, " (%zu kept, %zu new)", reply->reused_tokens, computed);
    if (reply->steps && reply->count > 1)
        snprintf(decode_rate, sizeof decode_rate, ", decode %.1f tokens/s",
                 (double)(reply->count - 1) / reply->decode_seconds);
    cli_note("prompt: %zu tokens%s, prefill %.1f tokens/s", reply->prompt_tokens, kept,
             (double)computed / reply->prefill_seconds);
    cli_note("reply: %zu tokens%s%s", reply->count, decode_rate,
             reply->finish == SAKER_FINISH_LENGTH ? ", cut off by --max-tokens" : "");
    if (reply->drafted)
        cli_note("drafts: %zu of %zu tokens accepted, %.2f tokens a step", reply->accepted,
                 reply->drafted, (double)(reply->count - 1) / (double)reply->steps);
    note_skip(&reply->skip);
}
