#include "cli/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/figures.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/traffic.h"

#define FIELD(member) CLI_FIELD(cli_session_settings, member)

/* A template may render the last reply anew, as those do that strip its reasoning. The state of a
 * whole reply and of its framing is kept for that, up to a limit. */
enum { FRAMING_TOKENS = 256, MAX_REWOUND_REPLY = 8192 };

const cli_flag cli_session_flags[] = {
    {"--prompt", "TEXT", "the first message", FIELD(prompt)},
    {"--system", "TEXT", "the system message", FIELD(system), .may_be_empty = true},
    {"--raw", NULL, "continue the text as it is, without the chat template", FIELD(raw)},
    {"--think", "on|off", "whether a reasoning model thinks before it answers", FIELD(think),
     .choices = "on|off"},
    {"--max-tokens", "N", "most tokens in a reply", FIELD(max_tokens), .preset = "256",
     .minimum = 1, .maximum = INT32_MAX},
    {"--temp", "T", "temperature; 0 takes the likeliest token", FIELD(temperature), .preset = "0",
     .maximum = 1000},
    {"--top-k", "N", "sample from the N likeliest tokens; 0 is all", FIELD(top_k), .preset = "0",
     .maximum = INT32_MAX},
    {"--top-p", "P", "sample from the fewest tokens of this mass", FIELD(top_p), .preset = "1",
     .maximum = 1, .above_minimum = true},
    {"--min-p", "P", "drop tokens below this share of the best one", FIELD(min_p), .preset = "0",
     .maximum = 1},
    {"--repeat-penalty", "R", "weaken tokens that have occurred; 1 is off", FIELD(repeat_penalty),
     .preset = "1", .maximum = 1000, .above_minimum = true},
    {"--presence-penalty", "P", "subtract this from the logits of the reply's tokens",
     FIELD(presence_penalty), .preset = "0", .minimum = -1000, .maximum = 1000},
    {"--frequency-penalty", "P", "the same, for each time that they occur",
     FIELD(frequency_penalty), .preset = "0", .minimum = -1000, .maximum = 1000},
    {"--no-repeat", "N", "repeat no run of N tokens of this reply or recent ones; 0 is off",
     FIELD(rules.no_repeat), .preset = "0", .maximum = SAKER_MAX_NO_REPEAT},
    {"--seed", "N", "the same seed gives the same reply", FIELD(seed), .preset = "0"},
    {"--stop", "TEXT", "end the reply before this text; may be repeated", FIELD(stop)},
    {"--ban", "PHRASE", "never write this, in any letter case; may be repeated", FIELD(rules.ban)},
    {"--ban-file", "FILE", "phrases to ban, one a line", FIELD(rules.ban_file)},
    {"--ban-tools", NULL, "open neither a tool call nor reasoning", FIELD(rules.ban_tools)},
    {"--json-schema", "FILE", "answer with JSON that this JSON Schema allows",
     FIELD(rules.schema_file)},
    {"--ignore-eos", NULL, "go on after an end token", FIELD(ignore_eos)},
    {"--tokens-per-eval", "N", "most tokens between flushes of piped output",
     FIELD(tokens_per_flush), .preset = "8", .minimum = 1, .maximum = INT32_MAX},
    {"--max-context", "N",
     "the rotating window, in tokens; 0 is unbounded (4096, or the trained length if less)",
     FIELD(max_context), .maximum = SAKER_MAX_SEQUENCE_LENGTH},
    {"--sink-tokens", "N", "first tokens that stay in the window", FIELD(sink_tokens),
     .preset = "4", .maximum = SAKER_MAX_SEQUENCE_LENGTH},
    {0},
};

static saker_status check_text(const char *text, const char *flag, saker_error *error) {
    bool valid = !text || cli_check_utf8(text, strlen(text), flag, error) == SAKER_OK;
    return valid ? SAKER_OK : SAKER_ERROR_ARGUMENT;
}

static saker_status check_texts(cli_list texts, const char *flag, saker_error *error) {
    for (size_t i = 0; i < texts.count; i++)
        CLI_TRY(check_text(texts.items[i], flag, error));
    return SAKER_OK;
}

static saker_status check_rules(const cli_session_settings *settings, saker_error *error) {
    const cli_rule_settings *rules = &settings->rules;
    if (rules->schema_file && settings->ignore_eos)
        return cli_wrong_call(error, "--ignore-eos cannot go with --json-schema");
    int readers = !settings->prompt + cli_is_standard_input(rules->ban_file) +
                  cli_is_standard_input(rules->schema_file);
    if (readers > 1)
        return cli_wrong_call(error, "standard input can give only one of the prompt, "
                                     "--ban-file and --json-schema");
    return check_texts(rules->ban, "--ban", error);
}

saker_status cli_session_check(const cli_call *call, saker_error *error) {
    const cli_session_settings *settings = call->settings;
    if (settings->raw && (settings->system || settings->think))
        return cli_wrong_call(error, "%s needs the chat template, which --raw leaves out",
                              settings->system ? "--system" : "--think");
    CLI_TRY(check_text(settings->prompt, "--prompt", error));
    CLI_TRY(check_text(settings->system, "--system", error));
    CLI_TRY(check_texts(settings->stop, "--stop", error));
    CLI_TRY(check_rules(settings, error));
    CLI_TRY(cli_speculation_check(call, &settings->speculation, error));
    return cli_check_window(settings->max_context, settings->sink_tokens, error);
}

static saker_status check_template(const cli_session *session, saker_error *error) {
    saker_tokenizer_info info = {.size = sizeof info};
    saker_tokenizer_describe(session->tokenizer, &info);
    if (!session->settings->raw && !info.has_template)
        return cli_fail(error, SAKER_ERROR_UNSUPPORTED,
                        "%s has no chat template; use --raw, or give one with --template",
                        session->model.name);
    if (session->settings->think && !info.template_has_thinking)
        cli_note("note: --think has no effect, as this chat template knows of no reasoning");
    return SAKER_OK;
}

saker_status cli_session_open(cli_session *session, const cli_call *call, saker_error *error) {
    const cli_session_settings *settings = call->settings;
    *session = (cli_session){.call = call, .settings = settings, .window = settings->max_context};
    CLI_TRY(cli_rules_read(&session->rules, &settings->rules, error));
    CLI_TRY(cli_load_speculating_model(call, &settings->speculation, &session->model, error));
    CLI_TRY(saker_model_tokenizer(session->model.handle, &session->tokenizer, error));
    CLI_TRY(check_template(session, error));

    if (!cli_given(call, "--max-context"))
        session->window = cli_default_window(&session->model);
    cli_note_if_untrained(&session->model, (size_t)session->window);
    CLI_TRY(cli_check_window(session->window, settings->sink_tokens, error));
    cli_session_clear(session);
    saker_sequence_options options = {.size = sizeof options,
                                      .window = session->window,
                                      .sink_tokens = session->window ? settings->sink_tokens : 0};
    return saker_sequence_create(session->model.handle, &options, &session->sequence, error);
}

void cli_session_close(cli_session *session) {
    cli_object_free(&session->chat);
    free(session->raw.data);
    cli_rules_free(&session->rules);
    saker_sequence_free(session->sequence);
    cli_model_free(&session->model);
}

static void add_message(cli_session *session, const char *role, const char *text, size_t length) {
    cli_object message = {0};
    cli_add_text(&message, "role", role);
    cli_add_bytes(&message, "content", text, length);
    cli_append_object(&session->chat, "messages", &message);
}

void cli_session_clear(cli_session *session) {
    const cli_session_settings *settings = session->settings;
    session->raw.length = 0;
    session->noted_overflow = false;
    cli_object_free(&session->chat);
    cli_add_list(&session->chat, "messages");
    if (settings->system)
        add_message(session, "system", settings->system, strlen(settings->system));
    if (settings->think) {
        cli_object variables = {0};
        cli_add_bool(&variables, "enable_thinking", strcmp(settings->think, "on") == 0);
        cli_add_object(&session->chat, "chat_template_kwargs", &variables);
    }
}

static saker_status add_turn(cli_session *session, const char *role, const char *text,
                             size_t length, saker_error *error) {
    if (session->settings->raw)
        return cli_text_append(&session->raw, text, length, "the conversation", error);
    add_message(session, role, text, length);
    return SAKER_OK;
}

static void drop_turn(cli_session *session, size_t length) {
    json_object *messages = json_object_object_get(session->chat.json, "messages");
    if (session->settings->raw)
        session->raw.length -= length;
    else if (messages && !session->chat.failed)
        json_object_array_del_idx(messages, json_object_array_length(messages) - 1, 1);
}

static saker_status encode(cli_session *session, saker_prompt *prompt, saker_error *error) {
    if (session->settings->raw)
        return saker_encode(session->tokenizer, session->raw.data, session->raw.length,
                            SAKER_ENCODE_ADD_SPECIAL, prompt, error);
    const char *json;
    size_t length;
    CLI_TRY(cli_object_text(&session->chat, &json, &length, error));
    return saker_encode_chat(session->tokenizer, json, length, prompt, error);
}

static void note_overflow(cli_session *session, size_t count) {
    int32_t limit = session->window ? session->window : session->model.info.trained_length;
    if (session->noted_overflow || !limit || count <= (size_t)limit)
        return;
    session->noted_overflow = true;
    if (session->window)
        cli_note("note: the prompt's %zu tokens exceed the window of %d, so the reply sees only "
                 "the first %d and the latest; see --max-context",
                 count, session->window, session->settings->sink_tokens);
    else
        cli_note_if_untrained(&session->model, count);
}

typedef struct stream {
    int32_t tokens_per_flush, unflushed;
    bool began;
} stream;

/* A failed write stops the reply. The flush after it reports why. */
static bool on_token(void *user, saker_token token, const char *text, size_t length) {
    (void)token;
    stream *output = user;
    cli_write(text, length);
    output->began = true;
    if (++output->unflushed < output->tokens_per_flush)
        return false;
    output->unflushed = 0;
    saker_error reported_later;
    return cli_flush(&reported_later) != SAKER_OK;
}

static saker_status generate(cli_session *session, const saker_prompt *prompt,
                             saker_generation *reply, saker_error *error) {
    const cli_session_settings *settings = session->settings;
    stream output = {.tokens_per_flush = isatty(STDOUT_FILENO) ? 1 : settings->tokens_per_flush};
    int32_t rewound_reply =
        settings->max_tokens < MAX_REWOUND_REPLY ? settings->max_tokens : MAX_REWOUND_REPLY;
    saker_generate_options options = {.size = sizeof options,
                                      .max_tokens = settings->max_tokens,
                                      .repetition_penalty = settings->repeat_penalty,
                                      .presence_penalty = settings->presence_penalty,
                                      .frequency_penalty = settings->frequency_penalty,
                                      .temperature = settings->temperature,
                                      .top_k = settings->top_k,
                                      .top_p = settings->top_p,
                                      .min_p = settings->min_p,
                                      .seed = settings->seed,
                                      .stop = settings->stop.items,
                                      .stop_count = settings->stop.count,
                                      .ignore_eos = settings->ignore_eos,
                                      .continues_text = settings->raw,
                                      .rewind_tokens = rewound_reply + FRAMING_TOKENS,
                                      .on_token = session->call->json ? NULL : on_token,
                                      .cancel = cli_interrupted,
                                      .user = &output,
                                      .ngram = cli_ngram_length(&settings->speculation),
                                      .draft_tokens = settings->speculation.draft_tokens,
                                      .skip = session->model.skip};
    CLI_TRY(cli_rules_apply(&session->rules, session->tokenizer, prompt,
                            settings->raw ? NULL : &session->chat, &options, error));
    saker_status status =
        saker_generate(session->sequence, prompt->tokens, prompt->count, &options, reply, error);
    if (status != SAKER_OK && output.began)
        putchar('\n');
    return status;
}

static saker_status print_reply(cli_session *session, const saker_prompt *prompt,
                                saker_generation *reply, saker_error *error) {
    note_overflow(session, prompt->count);
    saker_memory_info memory = cli_memory_now(session->model.handle);
    CLI_TRY(generate(session, prompt, reply, error));
    memory = cli_memory_since(session->model.handle, &memory);
    if (session->call->json)
        CLI_TRY(cli_print_reply_json(reply, &memory, error));
    else
        putchar('\n');
    CLI_TRY(cli_flush(error));
    cli_note_figures(reply);
    cli_note_traffic(&memory);
    return SAKER_OK;
}

saker_status cli_session_answer(cli_session *session, const char *text, saker_error *error) {
    CLI_TRY(add_turn(session, "user", text, strlen(text), error));
    saker_prompt prompt = {0};
    saker_generation reply = {.size = sizeof reply};
    saker_status status = encode(session, &prompt, error);
    if (status == SAKER_OK)
        status = print_reply(session, &prompt, &reply, error);
    if (status != SAKER_OK || (reply.finish == SAKER_FINISH_CANCELLED && reply.length == 0))
        drop_turn(session, strlen(text));
    else
        status = add_turn(session, "assistant", reply.text, reply.length, error);
    saker_generation_clear(&reply);
    saker_prompt_clear(&prompt);
    return status;
}
