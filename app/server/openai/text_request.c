/* POST /v1/completions: reading the request. */
#include "server/job.h"
#include "server/openai/openai.h"
#include "server/openai/text_writer.h"
#include "server/tokens.h"

enum { DEFAULT_MAX_TOKENS = 16 };

/* A prompt is a string or a list of ids, and the field holds one prompt or a list of them. */
static bool holds_many(server_field field) {
    return field_is(field, json_type_array) && field_count(field, SIZE_MAX) > 0 &&
           !field_is(field_item(field, 0), json_type_int);
}

static saker_token_span read_prompt(http_exchange *exchange, server_field prompt) {
    saker_token_span tokens = {0};
    if (field_is(prompt, json_type_string))
        tokens = tokens_encode(exchange, prompt, SAKER_ENCODE_ADD_SPECIAL);
    else if (field_is(prompt, json_type_array))
        tokens = tokens_read(exchange, prompt);
    else
        field_fail(prompt, "must be a string or a list of token ids");
    if (!tokens.count)
        field_fail(prompt, "must not be empty");
    tokens_check_length(exchange, tokens.count, prompt.path);
    return tokens;
}

static openai_text_choice read_echo(http_exchange *exchange, server_field prompt,
                                    saker_token_span tokens) {
    openai_text_choice choice = {0};
    if (field_is(prompt, json_type_string)) {
        choice.echo = field_text(prompt, &choice.echo_length);
    } else if (!field_failed(prompt)) {
        char *text = NULL;
        saker_error error;
        fault_check(prompt.fault,
                    saker_decode(http_model(exchange)->tokenizer, tokens.tokens, tokens.count, 0,
                                 &text, &choice.echo_length, &error),
                    &error, prompt.path);
        choice.echo = http_keep(exchange, text, saker_free);
    }
    return choice;
}

static void read_prompts(http_exchange *exchange, bool echo, job_request *job,
                         openai_text_state *state) {
    server_field field = field_required(http_body(exchange), "prompt");
    bool many = holds_many(field);
    size_t count = many ? field_count(field, http_model(exchange)->max_replies) : 1;
    size_t choices = job->sampling.choices;
    saker_token_span *prompts = http_allocate(exchange, count, sizeof *prompts);
    state->choices = http_allocate(exchange, count * choices, sizeof *state->choices);
    job->prompts = prompts;
    job->prompt_count = count;
    for (size_t i = 0; i < count && prompts && state->choices; i++) {
        server_field prompt = many ? field_item(field, i) : field;
        prompts[i] = read_prompt(exchange, prompt);
        for (size_t choice = 0; echo && choice < choices; choice++)
            state->choices[i * choices + choice] = read_echo(exchange, prompt, prompts[i]);
    }
}

static void read_limits(server_field body, bool echo, server_sampling *sampling) {
    saker_generate_options *options = &sampling->options;
    options->max_tokens = DEFAULT_MAX_TOKENS;
    sampling_read_limit(field_get(body, "max_tokens"), 0, sampling);
    options->continues_text = true;

    server_field logprobs = field_get(body, "logprobs");
    sampling->logprobs = logprobs.json != NULL;
    sampling->top_logprobs = (int32_t)field_integer(logprobs, 0, SAMPLING_MAX_TOP_LOGPROBS, 0);
    options->prompt_logprobs = echo && sampling->logprobs;
}

static void refuse_unsupported(server_field body) {
    server_field suffix = field_get(body, "suffix"), format = field_get(body, "response_format");
    if (!field_equals(suffix, ""))
        field_refuse(suffix);
    field_choice(field_get(format, "type"), (const char *[]){"text", NULL}, 0);
}

void openai_complete(http_exchange *exchange) {
    server_field body = http_body(exchange);
    openai_text_state *state = http_allocate(exchange, 1, sizeof *state);
    if (!state)
        return;
    /* Scoring tools cut the last logprob off, so it must be there even if it is an end token's. */
    job_request job = {.sampling = openai_read_sampling(exchange),
                       .scores_end_token = true,
                       .stream = field_bool(field_get(body, "stream"), false),
                       .writer = &openai_text_writer,
                       .state = state};
    bool echo = field_bool(field_get(body, "echo"), false);
    refuse_unsupported(body);
    read_limits(body, echo, &job.sampling);
    read_prompts(exchange, echo, &job, state);
    state->frame = (openai_frame){"cmpl", "text_completion", openai_read_include_usage(body)};
    state->logprobs = job.sampling.logprobs;
    if (job.sampling.ban_tools)
        sampling_enforce(exchange, &job.sampling, &(saker_prompt){.text = ""},
                         (saker_reply_options){.raw = true}, "ban_tools");
    job_respond(exchange, &job);
}
