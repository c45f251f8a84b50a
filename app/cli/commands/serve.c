#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/experts.h"
#include "cli/interrupt.h"
#include "cli/model.h"
#include "cli/object.h"
#include "cli/offered.h"
#include "cli/output.h"
#include "server/server.h"

enum { TICK_MICROSECONDS = 50000, MAX_NAME = 256 };

typedef struct serve_settings {
    cli_speculation speculation; /* first, where its flags expect it */
    const char *host, *api_key, *alias, *experts, *router_profile, *state_folder;
    cli_bytes cache_memory, cache_disk;
    int32_t port, max_context, max_running, max_waiting;
    cli_list hosts, origins, profiles;
    double timeout;
    uint64_t seed;
} serve_settings;

static const cli_flag serve_flags[] = {
    {"--host", "HOST", "the address to listen on", CLI_FIELD(serve_settings, host),
     .preset = "127.0.0.1"},
    {"--port", "N", "the port; 0 takes any that is free", CLI_FIELD(serve_settings, port),
     .preset = "8777", .maximum = 65535},
    {"--api-key", "KEY", "the key that requests must bring (SAKER_API_KEY, else none)",
     CLI_FIELD(serve_settings, api_key)},
    {"--allow-host", "NAME", "another name that this server is reached by, or *; may be repeated",
     CLI_FIELD(serve_settings, hosts)},
    {"--allow-origin", "URL", "a site whose pages may use this server, or *; may be repeated",
     CLI_FIELD(serve_settings, origins)},
    {"--alias", "NAME", "the model id that is listed and returned (the model's name)",
     CLI_FIELD(serve_settings, alias)},
    {"--experts", "FILE", "route each chat to one of the experts that this JSON file lists",
     CLI_FIELD(serve_settings, experts)},
    {"--router-profile", "FILE", "a profile for their router, in place of the one that it names",
     CLI_FIELD(serve_settings, router_profile)},
    {"--profile", "NAME=FILE", "a profile that decisions may ask for by name; may be repeated",
     CLI_FIELD(serve_settings, profiles)},
    {"--max-context", "N",
     "most tokens of a prompt and its reply (the trained length, if memory allows)",
     CLI_FIELD(serve_settings, max_context), .maximum = SAKER_MAX_SEQUENCE_LENGTH},
    {"--max-running", "N", "replies that are computed together (32)",
     CLI_FIELD(serve_settings, max_running), .minimum = 1, .maximum = 1000},
    {"--max-waiting", "N", "replies that may wait for their turn (256)",
     CLI_FIELD(serve_settings, max_waiting), .minimum = 1, .maximum = 65536},
    {"--cache-memory", "SIZE",
     "memory for conversations, such as 4G (half of what the weights leave)",
     CLI_FIELD(serve_settings, cache_memory)},
    {"--state-dir", "DIR", "keep conversations there too, so that they outlive a restart",
     CLI_FIELD(serve_settings, state_folder)},
    {"--cache-disk", "SIZE", "room for them in --state-dir (16G)",
     CLI_FIELD(serve_settings, cache_disk)},
    {"--seed", "N", "the seed of requests that give none (a random one for each)",
     CLI_FIELD(serve_settings, seed)},
    {"--timeout", "SECONDS", "for a slow client, and for replies to finish when the server stops",
     CLI_FIELD(serve_settings, timeout), .preset = "30", .minimum = 0.1, .maximum = 86400},
    {0},
};

static saker_status read_limits(const serve_settings *settings, saker_scheduler_options *limits,
                                saker_error *error) {
    *limits = (saker_scheduler_options){.size = sizeof *limits,
                                        .max_context = settings->max_context,
                                        .max_running = settings->max_running,
                                        .max_waiting = settings->max_waiting,
                                        .memory_bytes = settings->cache_memory.count,
                                        .disk_bytes = settings->cache_disk.count,
                                        .state_folder = settings->state_folder};
    if (settings->cache_disk.count && !settings->state_folder)
        return cli_wrong_call(error, "--cache-disk needs --state-dir");
    return SAKER_OK;
}

/* A browser sends a scheme and a host, and nothing more; anything else would never match. */
static saker_status check_origins(const cli_list *origins, saker_error *error) {
    for (size_t i = 0; i < origins->count; i++) {
        const char *origin = origins->items[i], *host = strstr(origin, "://");
        if (host ? strpbrk(host + strlen("://"), "/*") != NULL
                 : strcmp(origin, "*") != 0 && strcmp(origin, "null") != 0)
            return cli_wrong_call(
                error, "--allow-origin takes * or a site such as http://localhost:3000, not '%s'",
                origin);
    }
    return SAKER_OK;
}

/* A key that a header cannot carry, as one read with its line's end, would lock everyone out. */
static saker_status find_api_key(const serve_settings *settings, const char **key,
                                 saker_error *error) {
    const char *given = settings->api_key ? settings->api_key : getenv("SAKER_API_KEY");
    for (const char *at = given; at && *at; at++)
        if (*at <= ' ' || *at > '~')
            return cli_wrong_call(error, "%s must be ASCII without spaces or line breaks",
                                  settings->api_key ? "--api-key" : "SAKER_API_KEY");
    *key = given && *given ? given : NULL;
    return SAKER_OK;
}

/* Of a path, only the last part is shown to clients. */
static void shorten_name(const char *name, char shortened[static MAX_NAME]) {
    size_t end = strlen(name), start = 0;
    if (cli_is_path(name)) {
        while (end > 1 && name[end - 1] == '/')
            end--;
        for (start = end; start > 0 && name[start - 1] != '/';)
            start--;
    }
    snprintf(shortened, MAX_NAME, "%.*s", (int)(end - start), name + start);
}

static void log_line(const char *line) {
    cli_note("%s", line);
}

/* The address is the command's result, so that a script can wait for it. */
static saker_status print_address(const char *url, const char *name, bool as_json,
                                  saker_error *error) {
    if (as_json) {
        cli_object result = {0};
        cli_add_text(&result, "url", url);
        cli_add_text(&result, "model", name);
        CLI_TRY(cli_print_object(&result, true, error));
    } else {
        puts(url);
    }
    return cli_flush(error);
}

static saker_status run_until_signal(const cli_call *call, server *listening,
                                     const server_models *models,
                                     const saker_scheduler_options *options, saker_error *error) {
    saker_scheduler_info limits = {.size = sizeof limits};
    CLI_TRY(server_serve(listening, models, options, &limits, error));
    const char *url = server_url(listening);
    char line[512];
    snprintf(line, sizeof line,
             "serving: %d tokens of context, %s of cache; chat at %s, API at %s/v1",
             limits.max_context, cli_format_size(limits.memory_bytes).text, url, url);
    server_log(listening, line);
    CLI_TRY(print_address(url, models->name, call->json, error));
    while (!cli_interrupted(NULL))
        usleep(TICK_MICROSECONDS);
    server_log(listening, "stopping: replies under way may finish; a second signal ends them");
    return SAKER_OK;
}

/* The experts' other models come first, and the main one gets what they leave of --memory. */
static saker_status load_models(const cli_call *call, server *listening,
                                const saker_scheduler_options *limits, server_models *models,
                                cli_model *model, saker_error *error) {
    const serve_settings *settings = call->settings;
    uint64_t reserved = 0;
    CLI_TRY(server_prepare(listening, models, limits, &reserved, error));
    cli_call within = *call;
    if (reserved) /* a budget of 0 would be none */
        within.memory.count = reserved < call->memory.count ? call->memory.count - reserved : 1;
    saker_status status = cli_load_speculating_model(&within, &settings->speculation, model, error);
    models->main = model->handle;
    models->skip = model->skip;
    return reserved ? fault_context(status, error,
                                    "with %s of --memory set aside for the experts' models",
                                    cli_format_size(reserved).text)
                    : status;
}

static saker_status serve_with(const cli_call *call, server_profiles profiles,
                               const experts_file *experts, saker_error *error) {
    const serve_settings *settings = call->settings;
    saker_scheduler_options limits;
    CLI_TRY(read_limits(settings, &limits, error));
    CLI_TRY(check_origins(&settings->origins, error));
    CLI_TRY(cli_speculation_check(call, &settings->speculation, error));
    server_options options = {.host = settings->host,
                              .port = settings->port,
                              .hosts = {settings->hosts.items, settings->hosts.count},
                              .origins = {settings->origins.items, settings->origins.count},
                              .profiles = profiles,
                              .timeout = settings->timeout,
                              .log = log_line,
                              .seed = cli_given(call, "--seed") ? (int64_t)settings->seed : -1,
                              .ngram = cli_ngram_length(&settings->speculation),
                              .draft_tokens = settings->speculation.draft_tokens};
    CLI_TRY(find_api_key(settings, &options.api_key, error));

    /* The port is taken first, so that a clash shows before a long download. */
    server *listening;
    CLI_TRY(server_open(&options, &listening, error));
    if (!options.api_key && !server_is_loopback(listening))
        cli_note("note: anyone who can reach %s may use it; see --api-key", server_url(listening));

    char name[MAX_NAME];
    shorten_name(cli_model_name(call), name);
    server_models models = {.name = settings->alias ? settings->alias : name,
                            .experts = experts,
                            .has_budget = call->memory.count > 0,
                            .load = cli_load_expert_model,
                            .user = call};
    cli_model model = {0};
    saker_status status = load_models(call, listening, &limits, &models, &model, error);
    if (status == SAKER_OK)
        status = cli_check_profiles(profiles, model.handle, error);
    if (status == SAKER_OK) {
        cli_note_if_untrained(&model, (size_t)settings->max_context);
        status = run_until_signal(call, listening, &models, &limits, error);
    }
    server_close(listening);
    cli_model_free(&model);
    return status;
}

static saker_status serve(const cli_call *call, saker_error *error) {
    const serve_settings *settings = call->settings;
    if (settings->router_profile && !settings->experts)
        return cli_wrong_call(error, "--router-profile needs --experts");
    server_profiles profiles;
    experts_file experts = {0};
    saker_status status = cli_offer_profiles(&settings->profiles, &profiles, error);
    if (status == SAKER_OK && settings->experts)
        status =
            cli_read_experts(call, settings->experts, settings->router_profile, &experts, error);
    if (status == SAKER_OK)
        status = serve_with(call, profiles, settings->experts ? &experts : NULL, error);
    experts_file_free(&experts);
    cli_free_profiles(&profiles);
    return status;
}

const cli_command cli_serve_command = {
    .name = "serve",
    .summary = "answer over HTTP, in OpenAI's and Anthropic's formats, and with a chat page",
    .details = "Serves the model until Ctrl-C or SIGTERM. Once it is ready, its address goes to\n"
               "standard output. A line for each request goes to standard error.\n",
    .examples = "  saker serve\n"
                "  saker serve --model small.saker --alias small --state-dir conversations\n"
                "  saker serve --experts examples/experts/experts.json\n"
                "  SAKER_API_KEY=secret saker serve --host 0.0.0.0 --allow-host desk.local\n",
    .uses = CLI_USES_ALL,
    .tables = {serve_flags, cli_speculation_flags},
    .settings_size = sizeof(serve_settings),
    .run = serve,
};
