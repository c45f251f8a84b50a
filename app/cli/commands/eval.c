#include <math.h>
#include <stdlib.h>

#include "cli/input.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/score.h"

typedef struct eval_settings {
    const char *text, *tokens, *against, *logits_out;
    int32_t window, windows, score_from, chunk, max_context, sink_tokens;
} eval_settings;

#define FIELD(member) CLI_FIELD(eval_settings, member)

static const cli_flag flags[] = {
    {"--text", "FILE", "the text to score; - is standard input", FIELD(text)},
    {"--window", "N", "tokens in each window of the text", FIELD(window), .preset = "512",
     .minimum = 3, .maximum = SAKER_MAX_SEQUENCE_LENGTH},
    {"--windows", "N", "most windows to score (all)", FIELD(windows), .minimum = 1,
     .maximum = INT32_MAX},
    {"--tokens", "FILE", "a JSON list of ids to score as one sequence", FIELD(tokens)},
    {"--score-from", "N", "the index of the first of those ids to score", FIELD(score_from),
     .preset = "1", .minimum = 1, .maximum = SAKER_MAX_SEQUENCE_LENGTH},
    {"--logits-out", "FILE", "write their logits: little-endian f32, [tokens, vocabulary]",
     FIELD(logits_out)},
    {"--against", "M", "compare with this model, used as stored", FIELD(against)},
    {"--chunk", "N", "rows in a step", FIELD(chunk), .preset = "256", .minimum = 1,
     .maximum = SAKER_MAX_STEP_ROWS},
    {"--max-context", "N", "a rotating window; 0 is unbounded", FIELD(max_context), .preset = "0",
     .maximum = SAKER_MAX_SEQUENCE_LENGTH},
    {"--sink-tokens", "N", "first tokens that stay in that window", FIELD(sink_tokens),
     .preset = "4", .maximum = SAKER_MAX_SEQUENCE_LENGTH},
    {0},
};

typedef struct evaluation {
    const eval_settings *settings;
    const char *input_name;
    cli_text input;
    cli_model model, reference;
    cli_scorer scorer;
    size_t windows;
} evaluation;

static saker_status check_flags(const cli_call *call, saker_error *error) {
    static const char *const needs[][2] = {{"--window", "--text"},
                                           {"--windows", "--text"},
                                           {"--score-from", "--tokens"},
                                           {"--logits-out", "--tokens"}};
    const eval_settings *settings = call->settings;
    if (!settings->text == !settings->tokens)
        return cli_wrong_call(error, "eval needs either --text FILE or --tokens FILE");
    for (size_t i = 0; i < sizeof needs / sizeof *needs; i++)
        if (cli_given(call, needs[i][0]) && !cli_given(call, needs[i][1]))
            return cli_wrong_call(error, "%s goes with %s", needs[i][0], needs[i][1]);
    return cli_check_window(settings->max_context, settings->sink_tokens, error);
}

static saker_status load_models(evaluation *e, const cli_call *call, saker_error *error) {
    CLI_TRY(cli_load_model(call, &e->model, error));
    e->scorer.model = &e->model;
    if (!e->settings->against)
        return SAKER_OK;
    cli_call as_stored = *call;
    as_stored.model = e->settings->against;
    as_stored.adapter = NULL;
    as_stored.quantize = false;
    as_stored.bits = as_stored.kv_bits = 0;
    CLI_TRY(cli_load_model(&as_stored, &e->reference, error));
    e->scorer.reference = &e->reference;
    if (e->reference.info.vocabulary != e->model.info.vocabulary)
        return cli_fail(error, SAKER_ERROR_UNSUPPORTED,
                        "the models cannot be compared: their vocabularies have %d and %d tokens",
                        e->model.info.vocabulary, e->reference.info.vocabulary);
    return SAKER_OK;
}

static void note_if_untrained(const evaluation *e, size_t length) {
    size_t window = (size_t)e->settings->max_context;
    cli_note_if_untrained(&e->model, window && window < length ? window : length);
}

/* Gives the token that the tokenizer puts before a text, or -1. */
static saker_status find_bos(const saker_tokenizer *tokenizer, saker_token *bos,
                             saker_error *error) {
    saker_prompt bare = {0}, framed = {0};
    saker_status status = saker_encode(tokenizer, "a", 1, 0, &bare, error);
    if (status == SAKER_OK)
        status = saker_encode(tokenizer, "a", 1, SAKER_ENCODE_ADD_SPECIAL, &framed, error);
    bool added = bare.count && framed.count > bare.count && framed.tokens[0] != bare.tokens[0];
    *bos = added ? framed.tokens[0] : -1;
    saker_prompt_clear(&framed);
    saker_prompt_clear(&bare);
    return status;
}

static saker_status encode_text(const evaluation *e, const saker_tokenizer *tokenizer,
                                saker_prompt *text, saker_error *error) {
    return saker_encode(tokenizer, e->input.data, e->input.length,
                        SAKER_ENCODE_PLAIN | SAKER_ENCODE_ADD_SPECIAL, text, error);
}

/* A reference without a tokenizer is taken on trust. */
static saker_status check_same_tokens(const evaluation *e, const saker_prompt *text,
                                      saker_error *error) {
    const saker_tokenizer *tokenizer;
    if (!e->reference.handle ||
        saker_model_tokenizer(e->reference.handle, &tokenizer, NULL) != SAKER_OK)
        return SAKER_OK;
    saker_prompt theirs = {0};
    CLI_TRY(encode_text(e, tokenizer, &theirs, error));
    bool same = theirs.count == text->count &&
                memcmp(theirs.tokens, text->tokens, text->count * sizeof *text->tokens) == 0;
    saker_prompt_clear(&theirs);
    return same ? SAKER_OK
                : cli_fail(error, SAKER_ERROR_UNSUPPORTED,
                           "the models cannot be compared: they tokenize the text differently");
}

/* As in llama-perplexity: a BOS replaces each window's first token, and the positions from the
 * window's middle on predict the tokens after them. */
static saker_status score_windows(evaluation *e, saker_prompt *text, saker_token bos,
                                  saker_error *error) {
    size_t window = (size_t)e->settings->window, wanted = (size_t)e->settings->windows;
    size_t available = text->count / window;
    if (available == 0)
        return cli_fail(error, SAKER_ERROR_FORMAT,
                        "%s: its %zu tokens do not fill one window of %zu; see --window",
                        e->input_name, text->count, window);
    if (wanted > available)
        cli_note("note: the text fills only %zu of the %zu windows", available, wanted);
    CLI_TRY(check_same_tokens(e, text, error));
    note_if_untrained(e, window);
    e->windows = wanted && wanted < available ? wanted : available;
    e->scorer.total_tokens = e->windows * window;
    for (size_t i = 0; i < e->windows; i++) {
        saker_token *tokens = text->tokens + i * window;
        if (bos >= 0)
            tokens[0] = bos;
        CLI_TRY(cli_score(&e->scorer, tokens, window, window / 2 + 1, error));
    }
    return SAKER_OK;
}

static bool is_id(const evaluation *e, saker_token token) {
    return token >= 0 && token < e->model.info.vocabulary;
}

static saker_status score_text(evaluation *e, saker_error *error) {
    const saker_tokenizer *tokenizer;
    saker_token bos;
    saker_prompt text = {0};
    CLI_TRY(saker_model_tokenizer(e->model.handle, &tokenizer, error));
    CLI_TRY(find_bos(tokenizer, &bos, error));
    saker_status status = encode_text(e, tokenizer, &text, error);
    for (size_t i = 0; i < text.count && status == SAKER_OK; i++)
        if (!is_id(e, text.tokens[i]))
            status = cli_fail(error, SAKER_ERROR_FORMAT,
                              "the tokenizer gives id %d, but the model has only %d tokens",
                              text.tokens[i], e->model.info.vocabulary);
    if (status == SAKER_OK)
        status = score_windows(e, &text, bos, error);
    saker_prompt_clear(&text);
    return status;
}

/* Gives a list that is not empty. The caller releases `*list`, also after a failure. */
static saker_status parse_list(const evaluation *e, json_object **list, saker_error *error) {
    json_tokener *tokener = json_tokener_new();
    if (!tokener)
        return cli_fail_memory(error);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *list = json_tokener_parse_ex(tokener, e->input.data, (int)e->input.length + 1);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    size_t at = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (fault != json_tokener_success)
        return cli_fail(error, SAKER_ERROR_FORMAT, "%s: not valid JSON at byte %zu: %s",
                        e->input_name, at, json_tokener_error_desc(fault));
    if (!json_object_is_type(*list, json_type_array) || json_object_array_length(*list) == 0)
        return cli_fail(error, SAKER_ERROR_FORMAT, "%s: not a list of token ids, such as [1, 2, 3]",
                        e->input_name);
    return SAKER_OK;
}

static saker_status score_list(evaluation *e, json_object *list, saker_error *error) {
    size_t count = json_object_array_length(list), first = (size_t)e->settings->score_from;
    if (first > 1 && first >= count)
        return cli_wrong_call(error, "--score-from %zu is past the last of the %zu tokens", first,
                              count);
    saker_token *tokens = calloc(count, sizeof *tokens);
    saker_status status = tokens ? SAKER_OK : cli_fail_memory(error);
    for (size_t i = 0; i < count && status == SAKER_OK; i++) {
        json_object *item = json_object_array_get_idx(list, i);
        tokens[i] = json_object_is_type(item, json_type_int) ? json_object_get_int(item) : -1;
        if (!is_id(e, tokens[i]))
            status = cli_fail(error, SAKER_ERROR_FORMAT,
                              "%s: index %zu is not an id, an integer from 0 to %d: %.40s",
                              e->input_name, i, e->model.info.vocabulary - 1,
                              json_object_to_json_string(item));
    }
    if (status == SAKER_OK) {
        note_if_untrained(e, count);
        e->windows = 1;
        e->scorer.total_tokens = count;
        status = cli_score(&e->scorer, tokens, count, first, error);
    }
    free(tokens);
    return status;
}

static saker_status evaluate(evaluation *e, const cli_call *call, saker_error *error) {
    const char *path = e->settings->text ? e->settings->text : e->settings->tokens;
    e->input_name = cli_input_name(path);
    CLI_TRY(cli_read_text(path, &e->input, error));
    CLI_TRY(cli_clean_text(&e->input, e->input_name, error));
    json_object *list = NULL;
    saker_status status = e->settings->tokens ? parse_list(e, &list, error) : SAKER_OK;
    if (status == SAKER_OK)
        status = load_models(e, call, error);
    if (status == SAKER_OK)
        status = list ? score_list(e, list, error) : score_text(e, error);
    json_object_put(list);
    return status;
}

/* A mean over no tokens is NaN, and so null. */
static saker_status print_result(const evaluation *e, bool json, saker_error *error) {
    const cli_scorer *scorer = &e->scorer;
    double scored = scorer->scored ? (double)scorer->scored : NAN;
    double compared = scorer->reference ? scored : NAN;
    cli_object result = {0};
    cli_add_number(&result, "perplexity", exp(scorer->loss / scored));
    cli_add_number(&result, "against_perplexity", exp(scorer->reference_loss / compared));
    cli_add_number(&result, "kl", scorer->divergence / compared);
    cli_add_number(&result, "top1_agreement", (double)scorer->agreed / compared);
    cli_add_number(&result, "bits_per_weight", e->model.info.bits_per_weight);
    cli_add_count(&result, "windows", e->windows);
    cli_add_count(&result, "scored_tokens", scorer->scored);
    cli_add_count(&result, "vocabulary", e->model.info.vocabulary);
    return cli_print_object(&result, json, error);
}

static saker_status eval(const cli_call *call, saker_error *error) {
    const eval_settings *settings = call->settings;
    CLI_TRY(check_flags(call, error));
    evaluation e = {.settings = settings, .scorer.chunk = (size_t)settings->chunk};
    e.scorer.sequence_options =
        (saker_sequence_options){.size = sizeof e.scorer.sequence_options,
                                 .window = settings->max_context,
                                 .sink_tokens = settings->max_context ? settings->sink_tokens : 0};
    cli_replacement logits_out;
    if (settings->logits_out) {
        CLI_TRY(cli_replacement_open(&logits_out, settings->logits_out, error));
        e.scorer.logits_out = &logits_out;
    }
    saker_status status = evaluate(&e, call, error);
    if (e.scorer.logits_out)
        status = cli_replacement_close(&logits_out, status, error);
    if (status == SAKER_OK)
        status = print_result(&e, call->json, error);
    saker_model_free(e.reference.handle);
    saker_model_free(e.model.handle);
    free(e.input.data);
    return status;
}

const cli_command cli_eval_command = {
    .name = "eval",
    .summary = "measure perplexity, and the distance from another model",
    .details = "Cuts a text into separate windows and scores the second half of each, as\n"
               "llama.cpp does; or scores a list of token ids, which needs no tokenizer.\n"
               "--against adds the KL divergence from that model, and how often the two agree.\n",
    .examples = "  saker eval --text book.txt --windows 20\n"
                "  saker eval --model ./m --bits 4 --against ./m --text book.txt\n"
                "  saker eval --model ./m --exact --tokens ids.json --logits-out logits.f32\n",
    .uses = CLI_USES_ALL,
    .tables = {flags},
    .settings_size = sizeof(eval_settings),
    .run = eval,
};
