#include "cli/experts.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/model.h"
#include "cli/output.h"

typedef struct locator {
    const char *file;      /* the experts file */
    char served[PATH_MAX]; /* the real path of --model, if that is a path */
    const char *served_name;
} locator;

/* A relative path starts at the experts file. With `is_local`, the name is never a repo id. */
static saker_status locate(const locator *self, hub_files files, bool is_local, char **path,
                           saker_error *error) {
    if (!*path)
        return SAKER_OK;
    const char *name = *path, *slash = strrchr(self->file, '/');
    char beside[PATH_MAX];
    snprintf(beside, sizeof beside, "%.*s%s",
             name[0] == '/' || !slash ? 0 : (int)(slash + 1 - self->file), self->file, name);
    bool is_there = access(beside, F_OK) == 0;
    int reason = errno;
    if (!is_there && (is_local || !hub_is_repo_id(name) || cli_is_path(name)))
        return cli_fail(error, SAKER_ERROR_IO, "%s: %s", beside, strerror(reason));
    char *found;
    CLI_TRY(cli_locate_model(is_there ? beside : name, files, false, &found, error));
    free(*path);
    *path = found;
    return SAKER_OK;
}

static bool is_served(const locator *self, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) && strcmp(real, self->served) == 0;
}

static saker_status locate_model(const locator *self, char **path, saker_error *error) {
    bool has_its_name = *path && !*self->served && strcmp(*path, self->served_name) == 0;
    if (!has_its_name)
        CLI_TRY(locate(self, HUB_WEIGHTS, false, path, error));
    if (has_its_name || (*path && is_served(self, *path))) {
        free(*path);
        *path = NULL;
    }
    return SAKER_OK;
}

static saker_status locate_expert(const locator *self, expert_entry *expert, saker_error *error) {
    if (!expert->skip &&
        (expert->exit_layer != SAKER_ANY_LAYER || expert->skip_to != SAKER_ANY_LAYER))
        cli_note("note: the layers of the expert \"%s\" have no effect without its \"skip\"",
                 expert->name);
    CLI_TRY(locate_model(self, &expert->model, error));
    CLI_TRY(locate(self, HUB_ADAPTER, false, &expert->adapter, error));
    return locate(self, HUB_WEIGHTS, true, &expert->skip, error);
}

static saker_status locate_all(const locator *self, experts_file *file, saker_error *error) {
    saker_status status = locate_model(self, &file->router_model, error);
    if (status == SAKER_OK)
        status = locate(self, HUB_WEIGHTS, true, &file->router_profile, error);
    CLI_TRY(fault_context(status, error, "the router"));
    for (expert_entry *expert = file->experts; expert < file->experts + file->count; expert++)
        CLI_TRY(fault_context(locate_expert(self, expert, error), error, "the expert \"%s\"",
                              expert->name));
    return SAKER_OK;
}

saker_status cli_read_experts(const cli_call *call, const char *path, const char *profile,
                              experts_file *file, saker_error *error) {
    locator self = {.file = path, .served_name = cli_model_name(call)};
    if (!realpath(self.served_name, self.served))
        self.served[0] = '\0';
    cli_text text = {0};
    saker_status status = cli_read_text(path, &text, error);
    if (status == SAKER_OK)
        status = cli_clean_text(&text, cli_input_name(path), error);
    if (status == SAKER_OK)
        status = fault_context(experts_file_parse(text.data, text.length, file, error), error, "%s",
                               cli_input_name(path));
    free(text.data);
    CLI_TRY(status);
    if (profile) {
        free(file->router_profile);
        file->router_profile = NULL;
    }
    CLI_TRY(fault_context(locate_all(&self, file, error), error, "%s", cli_input_name(path)));
    if (profile)
        file->router_profile = strdup(profile);
    if (profile && !file->router_profile)
        return cli_fail_memory(error);
    if (!file->router_profile && file->count > 1)
        cli_note("note: the router has no profile, and will often be wrong; 'saker fit decisions' "
                 "takes the experts file as its schema");
    return SAKER_OK;
}

saker_status cli_load_expert_model(const void *call, const char *path, saker_model **model,
                                   saker_error *error) {
    cli_call its = *(const cli_call *)call;
    its.model = path;
    its.tokenizer_file = its.template_file = its.adapter = NULL;
    cli_model loaded;
    saker_status status = cli_load_model(&its, &loaded, error);
    *model = loaded.handle;
    return status;
}
