#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/model.h"
#include "cli/object.h"
#include "cli/origin.h"

typedef struct removal {
    const char *repo;    /* org/name[:tag], or NULL for a path */
    char path[PATH_MAX]; /* absolute */
    bool repo_is_cached;
    uint64_t packed_files, bytes;
    saker_status status; /* of the last file that could not be deleted */
    saker_error *error;
} removal;

/* The folder may be gone already, and then its path is taken as it is written. */
static saker_status make_absolute(const char *name, char path[PATH_MAX], saker_error *error) {
    if (realpath(name, path))
        return SAKER_OK;
    char here[PATH_MAX] = "";
    if (name[0] != '/' && !getcwd(here, sizeof here))
        return cli_fail_errno(error, "the current folder");
    if (strncmp(name, "./", 2) == 0)
        name += 2;
    int length = snprintf(path, PATH_MAX, "%s%s%s", here, *here ? "/" : "", name);
    if (length >= PATH_MAX)
        return cli_wrong_call(error, "the path is longer than %d bytes", PATH_MAX - 1);
    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';
    return SAKER_OK;
}

static bool leads_to(const char *name, const char *path) {
    char real[PATH_MAX];
    return realpath(name, real) && strcmp(real, path) == 0;
}

static bool is_target(const removal *target, const saker_cache_entry *entry) {
    cli_origin origin;
    cli_find_origin(entry, &origin);
    if (target->repo)
        return cli_origin_is_repo(&origin, target->repo);
    return strcmp(origin.path, target->path) == 0 || strcmp(entry->source, target->path) == 0 ||
           leads_to(entry->source, target->path) || leads_to(entry->path, target->path);
}

static void remove_packed(void *user, const saker_cache_entry *entry) {
    removal *target = user;
    if (!is_target(target, entry))
        return;
    if (unlink(entry->path) == 0) {
        target->packed_files++;
        target->bytes += entry->bytes;
    } else if (errno != ENOENT) {
        target->status = cli_fail_errno(target->error, entry->path);
    }
}

static saker_status remove_repo(removal *target, saker_error *error) {
    if (strchr(target->repo, '@'))
        return cli_wrong_call(error, "rm removes all revisions of a repo; leave out '%s'",
                              strchr(target->repo, '@'));
    return hub_remove(target->repo, &target->repo_is_cached, &target->bytes, error);
}

static saker_status rm(const cli_call *call, saker_error *error) {
    const char *name = call->model;
    if (!name)
        return cli_wrong_call(error, "rm needs a model; 'saker list' shows them");
    removal target = {.repo = cli_is_path(name) ? NULL : name, .error = error};
    CLI_TRY(target.repo ? remove_repo(&target, error) : make_absolute(name, target.path, error));
    CLI_TRY(saker_cache_list(remove_packed, &target, error));
    CLI_TRY(target.status);
    if (!target.repo_is_cached && target.packed_files == 0)
        return cli_fail(error, SAKER_ERROR_IO,
                        "%s: nothing of it is cached; 'saker list' shows what is", name);

    cli_object result = {0};
    cli_add_text(&result, "model", name);
    cli_add_bool(&result, "removed_download", target.repo_is_cached);
    cli_add_count(&result, "removed_packed_files", target.packed_files);
    cli_add_count(&result, "freed_bytes", target.bytes);
    return cli_print_object(&result, call->json, error);
}

const cli_command cli_rm_command = {
    .name = "rm",
    .summary = "delete a downloaded model and the packed files made from it",
    .operand = "MODEL",
    .details = "Deletes a repo from the Hugging Face cache, which the Python tools share, and\n"
               "the packed files made from it. Of a local folder, only the packed files go.\n",
    .examples = "  saker rm HuggingFaceTB/SmolLM2-360M-Instruct\n"
                "  saker rm ./my-model\n",
    .uses = CLI_USES_MODEL,
    .run = rm,
};
