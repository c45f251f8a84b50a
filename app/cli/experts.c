#include "cli/experts.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/model.h"
#include "cli/output.h"

typedef struct locator {
    const char *file;   /* the experts file */
    const char *served; /* the name of --model */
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
    if (!is_there && (is_local || reason != ENOENT || !hub_is_repo_id(name) || cli_is_path(name)))
        return cli_fail(error, SAKER_ERROR_IO, "%s: %s", beside, strerror(reason));
    char *found;
    CLI_TRY(cli_locate_model(is_there ? beside : name, files, false, &found, error));
    free(*path);
    *path = found;
    return SAKER_OK;
}

static bool are_one_path(const char *a, const char *b) {
    char real_a[PATH_MAX], real_b[PATH_MAX];
    return a && b && realpath(a, real_a) && realpath(b, real_b) && strcmp(real_a, real_b) == 0;
}

static saker_status locate_model(const locator *self, char **path, saker_error *error) {
    bool is_served_repo = *path && !cli_is_path(self->served) && strcmp(*path, self->served) == 0;
    if (!is_served_repo)
        CLI_TRY(locate(self, HUB_WEIGHTS, false, path, error));
    if (is_served_repo || are_one_path(*path, self->served)) {
        free(*path);
        *path = NULL;
    }
    return SAKER_OK;
}

/* The server loads a model once for each spelling of its path. */
static saker_status unify_models(experts_file *file, saker_error *error) {
    for (expert_entry *expert = file->experts; expert < file->experts + file->count; expert++) {
        const char *known = file->router_model;
        const expert_entry *earlier = file->experts;
        while (earlier < expert && !are_one_path(known, expert->model))
            known = earlier++->model;
        if (!are_one_path(known, expert->model))
            continue;
        free(expert->model);
        expert->model = strdup(known);
        if (!expert->model)
            return cli_fail_memory(error);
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
    return unify_models(file, error);
}

saker_status cli_read_experts(const cli_call *call, const char *path, const char *profile,
                              experts_file *file, saker_error *error) {
    locator self = {.file = path, .served = cli_model_name(call)};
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
