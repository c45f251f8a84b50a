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
    {"--skip", "FILE", "exit early with this predictor; see 'saker fit skip'", FIELD(skip)},
    {"--skip-mode", "MODE",
     "verified only drafts, so the reply stays the same; lossy is faster, and changes it",
     FIELD(skip_mode), .choices = "verified|lossy", .preset = "verified"},
    {"--exit-layer", "N", "the last layer before those that are skipped (as the file says)",
     FIELD(exit_layer), .maximum = INT32_MAX},
    {"--skip-to", "N", "the first layer after them (as the file says)", FIELD(skip_to),
     .maximum = INT32_MAX},
    {"--nci-threshold", "X", "skip only if the prompt's NCI is above this", FIELD(nci_threshold),
     .preset = "0.6", .minimum = -10, .maximum = 10},
    {"--fidelity-threshold", "X",
     "and its fidelity above this (0.8; off if only --nci-threshold is given)",
     FIELD(fidelity_threshold), .minimum = -10, .maximum = 10},
    {0},
};

/* An experts file may name predictors of its own. */
static void note_idle_skip_flags(const cli_call *call) {
    static const char *const flags[] = {"--exit-layer", "--skip-to", "--skip-mode",
                                        "--nci-threshold", "--fidelity-threshold"};
    size_t count = cli_given(call, "--experts") ? 2 : sizeof flags / sizeof *flags;
    for (size_t i = 0; i < count; i++)
        if (cli_given(call, flags[i]))
            cli_note("note: %s has no effect without --skip", flags[i]);
}

saker_status cli_speculation_check(const cli_call *call, const cli_speculation *speculation,
                                   saker_error *error) {
    if (speculation->mtp && speculation->draft_model)
        return cli_wrong_call(error, "--mtp cannot go with --draft-model");
    bool drafts =
        speculation->ngram || speculation->mtp || speculation->draft_model || speculation->skip;
    if (!speculation->ngram && cli_given(call, "--ngram-n"))
        cli_note("note: --ngram-n has no effect without --ngram");
    if (!drafts && cli_given(call, "--ngram-k"))
        cli_note("note: --ngram-k has no effect without a drafter, such as --ngram");
    if (!speculation->skip)
        note_idle_skip_flags(call);
    return SAKER_OK;
}

/* Whoever sets the NCI's threshold alone expects that to decide. */
static double fidelity_threshold(const cli_call *call, const cli_speculation *speculation) {
    const double usual = 0.8, off = -2;
    if (cli_given(call, "--fidelity-threshold"))
        return speculation->fidelity_threshold;
    return cli_given(call, "--nci-threshold") ? off : usual;
}

saker_status cli_load_skip(const cli_call *call, const cli_speculation *speculation,
                           const saker_model *model, saker_predictor **predictor, saker_skip *skip,
                           saker_error *error) {
    bool lossy = speculation->skip_mode && strcmp(speculation->skip_mode, "lossy") == 0;
    *skip = (saker_skip){.mode = lossy ? SAKER_SKIP_LOSSY : SAKER_SKIP_VERIFIED,
                         .nci_threshold = speculation->nci_threshold,
                         .fidelity_threshold = fidelity_threshold(call, speculation)};
    if (!speculation->skip)
        return SAKER_OK;
    CLI_TRY(saker_predictor_load(
        model, speculation->skip,
        cli_given(call, "--exit-layer") ? speculation->exit_layer : SAKER_ANY_LAYER,
        cli_given(call, "--skip-to") ? speculation->skip_to : SAKER_ANY_LAYER, predictor, error));
    skip->predictor = *predictor;
    saker_predictor_info info = {.size = sizeof info};
    saker_predictor_describe(*predictor, &info);
    cli_note("predictor: %s, in place of layers %d to %d", cli_format_size(info.weight_bytes).text,
             info.exit_layer + 1, info.skip_to - 1);
    return SAKER_OK;
}
