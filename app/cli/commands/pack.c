#include <stdlib.h>
#include <sys/stat.h>

#include "cli/model.h"
#include "cli/object.h"
#include "cli/replace.h"

typedef struct pack_settings {
    const char *out;
} pack_settings;

static const cli_flag flags[] = {
    {"--out", "FILE", "the file to write, such as model.saker", CLI_FIELD(pack_settings, out)},
    {0},
};

static saker_status pack(const cli_call *call, saker_error *error) {
    const pack_settings *settings = call->settings;
    struct stat file;
    if (!settings->out)
        return cli_wrong_call(error, "pack needs --out FILE");
    if (call->adapter)
        return cli_wrong_call(
            error,
            "a packed file cannot hold an --adapter; give it to the command that runs the file");
    CLI_TRY(cli_check_destination(settings->out, error));

    saker_model_options options = cli_model_options(call);
    char *path;
    CLI_TRY(cli_locate_model(cli_model_name(call), HUB_WEIGHTS, false, &path, error));
    saker_status status = saker_model_pack(path, &options, settings->out, error);
    free(path);
    CLI_TRY(status);
    cli_model model;
    CLI_TRY(cli_outline_model(&(cli_call){.model = settings->out, .threads = 1}, &model, error));
    cli_model_free(&model);
    if (stat(settings->out, &file) != 0)
        return cli_fail_errno(error, settings->out);

    cli_object result = {0};
    cli_add_text(&result, "path", settings->out);
    cli_add_count(&result, "bytes", (uint64_t)file.st_size);
    cli_add_number(&result, "bits_per_weight", model.info.bits_per_weight);
    return cli_print_object(&result, call->json, error);
}

const cli_command cli_pack_command = {
    .name = "pack",
    .summary = "write a model as one self-contained file",
    .operand = "[MODEL] --out FILE",
    .details = "Writes the weights, the tokenizer and the chat template as one file, which\n"
               "--model then takes without any other. It converts a matrix at a time,\n"
               "into FILE.partial; if it is stopped, the same command goes on from there.\n",
    .examples = "  saker pack HuggingFaceTB/SmolLM2-360M-Instruct --bits 4 --out small.saker\n"
                "  saker run --model small.saker --prompt 'Hello'\n",
    .uses = CLI_USES_ALL,
    .tables = {flags},
    .settings_size = sizeof(pack_settings),
    .run = pack,
};
