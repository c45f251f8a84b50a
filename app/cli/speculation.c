#include "cli/speculation.h"

#include "cli/output.h"

#define FIELD(member) CLI_FIELD(cli_speculation, member)

const cli_flag cli_speculation_flags[] = {
    {"--ngram", NULL, "draft tokens from the text so far; the reply stays the same", FIELD(ngram)},
    {"--ngram-n", "N", "last tokens that must have occurred before", FIELD(ngram_length),
     .preset = "3", .minimum = 1, .maximum = SAKER_MAX_NGRAM},
    {"--ngram-k", "N", "most tokens drafted a round, by any drafter", FIELD(draft_tokens),
     .preset = "8", .minimum = 1, .maximum = SAKER_MAX_DRAFT_TOKENS},
    {"--mtp", NULL, "draft with the model's own head for multi-token prediction", FIELD(mtp)},
    {"--draft-model", "M", "draft with this smaller model, which has the same vocabulary",
     FIELD(draft_model)},
    {0},
};

saker_status cli_speculation_check(const cli_call *call, const cli_speculation *speculation,
                                   saker_error *error) {
    if (speculation->mtp && speculation->draft_model)
        return cli_wrong_call(error, "--mtp cannot go with --draft-model");
    bool drafts = speculation->ngram || speculation->mtp || speculation->draft_model;
    if (!speculation->ngram && cli_given(call, "--ngram-n"))
        cli_note("note: --ngram-n has no effect without --ngram");
    if (!drafts && cli_given(call, "--ngram-k"))
        cli_note("note: --ngram-k has no effect without a drafter, such as --ngram");
    return SAKER_OK;
}
