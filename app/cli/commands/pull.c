#include <stdio.h>
#include <stdlib.h>

#include "cli/model.h"
#include "cli/object.h"
#include "cli/output.h"

typedef struct pull_settings {
    bool if_missing;
} pull_settings;

static const cli_flag pull_flags[] = {
    {"--if-missing", NULL, "look for no newer commit of a cached model, and let a path pass",
     CLI_FIELD(pull_settings, if_missing)},
    {0},
};

static saker_status quantize(const cli_call *call, saker_error *error) {
    cli_model model;
    CLI_TRY(cli_load_model(call, &model, error));
    saker_model_free(model.handle);
    return SAKER_OK;
}

static saker_status pull_adapter(const char *name, bool refresh, saker_error *error) {
    char *folder = NULL;
    saker_status status =
        name ? cli_locate_model(name, HUB_ADAPTER, refresh, &folder, error) : SAKER_OK;
    free(folder);
    return status;
}

static saker_status print_result(const cli_call *call, const char *folder, saker_error *error) {
    if (!call->json) {
        cli_write(folder, strlen(folder));
        putchar('\n');
        return SAKER_OK;
    }
    cli_object result = {0};
    cli_add_text(&result, "model", cli_model_name(call));
    cli_add_text(&result, "path", folder);
    return cli_print_object(&result, true, error);
}

static saker_status pull(const cli_call *call, saker_error *error) {
    const char *name = cli_model_name(call);
    bool refresh = !((const pull_settings *)call->settings)->if_missing;
    if (refresh && cli_is_path(name))
        return cli_wrong_call(
            error, "pull takes a repo id, org/name[:tag][@revision], not the path '%s'", name);
    CLI_TRY(pull_adapter(call->adapter, refresh, error));
    char *folder;
    CLI_TRY(cli_locate_model(name, HUB_WEIGHTS, refresh, &folder, error));
    saker_status status = call->quantize || call->bits ? quantize(call, error) : SAKER_OK;
    if (status == SAKER_OK)
        status = print_result(call, folder, error);
    free(folder);
    return status;
}

const cli_command cli_pull_command = {
    .name = "pull",
    .summary = "download a model, or bring it up to date",
    .operand = "[MODEL]",
    .details = "Downloads a repo's latest commit into the Hugging Face cache, and prints its\n"
               "folder. With --quantize or --bits it also quantizes it, ready for a first run.\n",
    .examples = "  saker pull HuggingFaceTB/SmolLM2-360M-Instruct\n"
                "  saker pull --quantize\n",
    .uses = CLI_USES_MODEL | CLI_USES_WEIGHTS,
    .tables = {pull_flags},
    .settings_size = sizeof(pull_settings),
    .run = pull,
};
