#include "cli/score.h"

#include <math.h>
#include <stdlib.h>

#include "cli/interrupt.h"
#include "cli/output.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "logits are written as they lie");

/* One model on its way through the tokens. */
typedef struct reader {
    const cli_model *model;
    saker_sequence *sequence;
    saker_row *rows; /* [chunk] */
    float *logits;   /* [chunk][vocabulary] */
} reader;

static saker_status reader_open(reader *r, const cli_scorer *scorer, size_t chunk,
                                saker_error *error) {
    r->rows = calloc(chunk, sizeof *r->rows);
    r->logits = calloc(chunk * (size_t)r->model->info.vocabulary, sizeof *r->logits);
    if (!r->rows || !r->logits)
        return cli_fail_memory(error);
    return saker_sequence_create(r->model->handle, &scorer->sequence_options, &r->sequence, error);
}

static void reader_close(reader *r) {
    saker_sequence_free(r->sequence);
    free(r->rows);
    free(r->logits);
}

/* Runs positions [start, end), with logits for those from `first_wanted` on. */
static saker_status reader_step(reader *r, const saker_token *tokens, size_t start, size_t end,
                                size_t first_wanted, saker_error *error) {
    size_t vocabulary = (size_t)r->model->info.vocabulary;
    for (size_t i = 0; i < end - start; i++)
        r->rows[i] =
            (saker_row){.sequence = r->sequence,
                        .token = tokens[start + i],
                        .logits = start + i >= first_wanted ? r->logits + i * vocabulary : NULL};
    saker_step_options options = {.size = sizeof options, .cancel = cli_interrupted};
    CLI_TRY(saker_step(r->model->handle, r->rows, end - start, sizeof *r->rows, &options, error));
    saker_sequence_set_floor(r->sequence, end);
    return SAKER_OK;
}

typedef struct distribution {
    size_t best;    /* the likeliest token, the lower id in a tie */
    double log_sum; /* a logit less this is a log probability */
} distribution;

static distribution normalize(const float *logits, size_t count) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (logits[i] > logits[best])
            best = i;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += exp((double)logits[i] - logits[best]);
    return (distribution){best, logits[best] + log(sum)};
}

static void score_token(cli_scorer *scorer, const float *logits, const float *reference_logits,
                        saker_token next) {
    size_t vocabulary = (size_t)scorer->model->info.vocabulary;
    distribution ours = normalize(logits, vocabulary);
    scorer->scored++;
    scorer->loss += ours.log_sum - logits[next];
    if (!reference_logits)
        return;
    distribution theirs = normalize(reference_logits, vocabulary);
    scorer->reference_loss += theirs.log_sum - reference_logits[next];
    scorer->agreed += ours.best == theirs.best;
    for (size_t i = 0; i < vocabulary; i++) {
        double log_probability = reference_logits[i] - theirs.log_sum;
        scorer->divergence += exp(log_probability) * (log_probability - (logits[i] - ours.log_sum));
    }
}

static saker_status write_logits(const cli_scorer *scorer, const float *logits, size_t rows,
                                 saker_error *error) {
    size_t row_size = (size_t)scorer->model->info.vocabulary * sizeof *logits;
    if (fwrite(logits, row_size, rows, scorer->logits_out->file) != rows)
        return cli_fail_errno(error, scorer->logits_out->path);
    return SAKER_OK;
}

static saker_status read_and_score(cli_scorer *scorer, reader *ours, reader *theirs,
                                   const saker_token *tokens, size_t count, size_t first,
                                   saker_error *error) {
    /* The last token predicts none that is scored. */
    size_t positions = scorer->logits_out ? count : count - 1;
    size_t first_wanted = scorer->logits_out ? 0 : first - 1;
    for (size_t start = 0, end; start < positions; start = end) {
        cli_progress("scoring",
                     (double)(scorer->done_tokens + start) / (double)scorer->total_tokens, "");
        end = positions - start < scorer->chunk ? positions : start + scorer->chunk;
        CLI_TRY(reader_step(ours, tokens, start, end, first_wanted, error));
        if (theirs->model)
            CLI_TRY(reader_step(theirs, tokens, start, end, first - 1, error));
        if (scorer->logits_out)
            CLI_TRY(write_logits(scorer, ours->logits, end - start, error));
        for (size_t at = start; at < end; at++)
            if (at + 1 >= first && at + 1 < count)
                score_token(scorer, ours->rows[at - start].logits,
                            theirs->model ? theirs->rows[at - start].logits : NULL, tokens[at + 1]);
    }
    scorer->done_tokens += count;
    cli_progress("scoring", (double)scorer->done_tokens / (double)scorer->total_tokens, "");
    if (!isfinite(scorer->loss + scorer->divergence))
        return cli_fail(error, SAKER_ERROR_FORMAT, "%s: some logits are not finite",
                        isfinite(scorer->loss) && theirs->model ? theirs->model->name
                                                                : ours->model->name);
    return SAKER_OK;
}

saker_status cli_score(cli_scorer *scorer, const saker_token *tokens, size_t count, size_t first,
                       saker_error *error) {
    size_t chunk = count < scorer->chunk ? count : scorer->chunk;
    reader ours = {.model = scorer->model}, theirs = {.model = scorer->reference};
    saker_status status = reader_open(&ours, scorer, chunk, error);
    if (status == SAKER_OK && theirs.model)
        status = reader_open(&theirs, scorer, chunk, error);
    if (status == SAKER_OK)
        status = read_and_score(scorer, &ours, &theirs, tokens, count, first, error);
    reader_close(&theirs);
    reader_close(&ours);
    return status;
}
