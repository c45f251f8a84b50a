#include <stdio.h>

#include "cli/model.h"
#include "cli/object.h"
#include "cli/origin.h"
#include "cli/output.h"

typedef struct listing {
    bool json;
    cli_object result;
    size_t rows;
} listing;

static void print_row(listing *list, uint64_t bytes, const char *kind, const char *name) {
    if (list->rows++ == 0)
        printf("%8s  %-20s  %s\n", "SIZE", "KIND", "MODEL");
    char columns[128];
    snprintf(columns, sizeof columns, "%8s  %-20s  ", cli_format_size(bytes).text, kind);
    cli_write(columns, strlen(columns));
    cli_write(name, strlen(name));
    putchar('\n');
}

static void visit_repo(void *user, const hub_repo *repo) {
    listing *list = user;
    if (!list->json) {
        char name[1024];
        snprintf(name, sizeof name, "%s%s%s", repo->id, *repo->tags ? ":" : "", repo->tags);
        print_row(list, repo->bytes, repo->has_weights ? "download" : "download, no weights", name);
        return;
    }
    cli_object item = {0};
    cli_add_text(&item, "id", repo->id);
    cli_add_text(&item, "path", repo->path);
    cli_add_count(&item, "bytes", repo->bytes);
    cli_add_bool(&item, "has_weights", repo->has_weights);
    if (*repo->tags)
        cli_add_text(&item, "tags", repo->tags);
    cli_append_object(&list->result, "models", &item);
}

static void visit_packed(void *user, const saker_cache_entry *entry) {
    listing *list = user;
    cli_origin origin;
    cli_find_origin(entry, &origin);
    const char *name = *origin.repo ? origin.repo : origin.path;
    if (!list->json) {
        char kind[64];
        snprintf(kind, sizeof kind, "packed, %s", entry->variant);
        print_row(list, entry->bytes, kind, name);
        return;
    }
    cli_object item = {0};
    cli_add_text(&item, "model", name);
    cli_add_text(&item, "variant", entry->variant);
    cli_add_text(&item, "source", entry->source);
    cli_add_text(&item, "path", entry->path);
    cli_add_count(&item, "bytes", entry->bytes);
    cli_append_object(&list->result, "packed", &item);
}

static saker_status list_models(const cli_call *call, saker_error *error) {
    listing list = {.json = call->json};
    cli_add_list(&list.result, "models");
    cli_add_list(&list.result, "packed");
    saker_status status = hub_list(visit_repo, &list, error);
    if (status == SAKER_OK)
        status = saker_cache_list(visit_packed, &list, error);
    if (status == SAKER_OK && list.json)
        status = cli_print_object(&list.result, true, error);
    else if (status == SAKER_OK && list.rows == 0)
        cli_note("No models yet; 'saker pull' downloads the default one.");
    cli_object_free(&list.result);
    return status;
}

const cli_command cli_list_command = {
    .name = "list",
    .summary = "list the downloaded models and the packed files made from them",
    .details = "Lists the repos in the Hugging Face cache, then the packed files in Saker's own.\n",
    .examples = "  saker list\n"
                "  saker list --json\n",
    .run = list_models,
};
