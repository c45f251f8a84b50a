/* From the name of a model to its files, and from those to a loaded model. */
#ifndef CLI_MODEL_H
#define CLI_MODEL_H

#include "cli/command.h"
#include "cli/speculation.h"
#include "hub/hub.h"

enum { CLI_DEFAULT_WINDOW = 4096 };

/* The model of --model, else that of SAKER_MODEL, else NULL. */
const char *cli_named_model(const cli_call *call);

/* The named model, else the default one. */
const char *cli_model_name(const cli_call *call);

/* Whether `name` stands for a file or folder, present or not, rather than for a repo. */
bool cli_is_path(const char *name);

/* Gives the path of a model, first downloading the `files` that a repo lacks. With `refresh` it
 * looks for a newer commit. Release `*path` with free. */
saker_status cli_locate_model(const char *name, hub_files files, bool refresh, char **path,
                              saker_error *error);

typedef struct cli_model {
    const char *name;
    saker_model *handle;
    saker_model_info info;
    saker_predictor *predictor; /* of --skip, or NULL */
    saker_skip skip;            /* for a reply's options */
} cli_model;

/* Also after a load has failed. */
void cli_model_free(cli_model *model);

/* What the shared flags say, but for the adapter, which may have to be downloaded. */
saker_model_options cli_model_options(const cli_call *call);

/* Gives that model's outline, and downloads no safetensors. */
saker_status cli_outline_model(const cli_call *call, cli_model *model, saker_error *error);

/* Loads the model that the shared flags describe, and notes its shape on standard error. */
saker_status cli_load_model(const cli_call *call, cli_model *model, saker_error *error);

/* The same, with the drafter and the predictor that `speculation` asks for. */
saker_status cli_load_speculating_model(const cli_call *call, const cli_speculation *speculation,
                                        cli_model *model, saker_error *error);

/* CLI_DEFAULT_WINDOW, or the length that the model was trained on if that is less. */
int32_t cli_default_window(const cli_model *model);

/* Fails unless the sinks leave room in the window, of which 0 is unbounded. */
saker_status cli_check_window(int32_t window, int32_t sink_tokens, saker_error *error);

/* Notes that the model was not trained to see so many positions, if that is so. */
void cli_note_if_untrained(const cli_model *model, size_t positions);

#endif
