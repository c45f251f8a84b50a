/* POST /v1/chat/completions: reading the request. */
#include "server/openai/chat_messages.h"
#include "server/openai/chat_writer.h"
#include "server/openai/openai.h"
#include "server/tools.h"

enum { QUERY_MAX_TOKENS = 512 };
static const double QUERY_TEMPERATURE = 0.7;

static void refuse_unsupported(server_field body) {
    server_field modalities = field_get(body, "modalities");
    for (size_t i = 0; i < field_count(modalities, SIZE_MAX); i++)
        field_choice(field_item(modalities, i), (const char *[]){"text", NULL}, 0);
    field_choice(field_get(body, "verbosity"), (const char *[]){"medium", NULL}, 0);
    field_refuse(field_get(body, "audio"));
    field_refuse(field_get(body, "web_search_options"));
    field_refuse(field_get(body, "moderation"));
    server_field functions = field_get(body, "functions");
    if (field_count(functions, SIZE_MAX))
        field_fail(functions, "is not supported; send tools");
    field_choice(field_get(body, "function_call"), (const char *[]){"auto", "none", NULL}, 0);
}

/* The short form: one user turn, with defaults of its own. */
static void read_query(http_exchange *exchange, server_field query, chat_request *request) {
    server_field body = http_body(exchange);
    if (field_get(body, "messages").json)
        field_fail(query, "stands in place of messages, not beside them");
    size_t length;
    const char *text = field_text(query, &length);
    if (!length)
        field_fail(query, "must not be empty");
    server_text messages = {0};
    text_json(&messages, "[{'role':'user','content':%.*s}]", (int)length, text);
    request->messages = http_parse(exchange, &messages);
    request->sampling.options.max_tokens = QUERY_MAX_TOKENS;
    if (!field_get(body, "temperature").json && request->sampling.options.top_p > 0)
        request->sampling.options.temperature = QUERY_TEMPERATURE;
}

/* Checks that a tool, or a reference to one, is a function, and gives its name. */
static const char *function_name(http_exchange *exchange, server_field tool) {
    (void)exchange;
    field_choice(field_get(tool, "type"), (const char *[]){"function", NULL}, 0);
    return field_string(field_required(field_required(tool, "function"), "name"), "");
}

static void read_tools(http_exchange *exchange, chat_request *request) {
    server_field tools = field_get(http_body(exchange), "tools");
    size_t count = field_count(tools, SAKER_MAX_TOOLS);
    for (size_t i = 0; i < count; i++)
        function_name(exchange, field_item(tools, i));
    request->tools = count ? tools.json : NULL;
    tools_read_choice(exchange, function_name, request);
}

static void read_response_format(server_field format, chat_request *request) {
    enum { TEXT, JSON_OBJECT, JSON_SCHEMA };
    static const char *const types[] = {"text", "json_object", "json_schema", NULL};
    int type = field_choice(field_required(format, "type"), types, TEXT);
    if (type == TEXT)
        return;
    /* llama.cpp's clients put a schema beside "json_object". */
    server_field holder = type == JSON_SCHEMA ? field_required(format, "json_schema") : format;
    request->schema = field_object(field_get(holder, "schema"));
    request->json_object = true;
    request->schema_field = "response_format";
}

static void read_logprobs(server_field body, server_sampling *sampling) {
    server_field top = field_get(body, "top_logprobs");
    sampling->logprobs = field_bool(field_get(body, "logprobs"), false);
    sampling->top_logprobs = (int32_t)field_integer(top, 0, SAMPLING_MAX_TOP_LOGPROBS, 0);
    if (sampling->top_logprobs && !sampling->logprobs)
        field_fail(top, "needs logprobs to be true");
}

void openai_chat(http_exchange *exchange) {
    server_field body = http_body(exchange), query = field_get(body, "query");
    chat_request request = {.messages_field = "messages",
                            .sampling = openai_read_sampling(exchange),
                            .stream = field_bool(field_get(body, "stream"), false)};
    refuse_unsupported(body);
    if (query.json)
        read_query(exchange, query, &request);
    else
        request.messages = openai_read_messages(exchange);
    read_tools(exchange, &request);
    read_response_format(field_get(body, "response_format"), &request);
    chat_read_effort(field_get(body, "reasoning_effort"), &request);
    read_logprobs(body, &request.sampling);
    sampling_read_limit(field_get(body, "max_tokens"), 1, &request.sampling);
    sampling_read_limit(field_get(body, "max_completion_tokens"), 1, &request.sampling);

    openai_chat_state *state = http_allocate(exchange, 1, sizeof *state);
    if (!state)
        return;
    state->frame =
        (openai_frame){"chatcmpl", request.stream ? "chat.completion.chunk" : "chat.completion",
                       openai_read_include_usage(body)};
    state->logprobs = request.sampling.logprobs;
    chat_respond(exchange, &request, &openai_chat_writer, state);
}
