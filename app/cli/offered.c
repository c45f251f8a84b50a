#include "cli/offered.h"

#include <stdlib.h>

#include "cli/failure.h"

static saker_status offer(const char *given, server_profiles *offered, saker_error *error) {
    const char *equals = strchr(given, '=');
    if (!equals || equals == given || !equals[1])
        return cli_wrong_call(error, "--profile takes NAME=FILE, not '%s'", given);
    size_t index = offered->count++;
    const char *name = offered->names[index] = strndup(given, (size_t)(equals - given));
    if (!name)
        return cli_fail_memory(error);
    for (size_t i = 0; i < index; i++)
        if (strcmp(offered->names[i], name) == 0)
            return cli_wrong_call(error, "--profile gives the name '%s' twice", name);
    return saker_profile_load(equals + 1, &offered->items[index], error);
}

saker_status cli_offer_profiles(const cli_list *given, server_profiles *offered,
                                saker_error *error) {
    *offered = (server_profiles){.names = calloc(given->count + 1, sizeof *offered->names),
                                 .items = calloc(given->count + 1, sizeof(saker_profile *))};
    if (!offered->names || !offered->items)
        return cli_fail_memory(error);
    for (size_t i = 0; i < given->count; i++)
        CLI_TRY(offer(given->items[i], offered, error));
    return SAKER_OK;
}

saker_status cli_check_profiles(server_profiles offered, saker_model *model, saker_error *error) {
    for (size_t i = 0; i < offered.count; i++) {
        saker_decider_options options = {.size = sizeof options, .profile = offered.items[i]};
        saker_decider *decider;
        saker_error fault;
        if (saker_decider_create(model, saker_profile_schema(options.profile), &options, &decider,
                                 &fault) != SAKER_OK)
            return cli_fail(error, fault.status, "--profile %s: %s", offered.names[i],
                            fault.message);
        saker_decider_free(decider);
    }
    return SAKER_OK;
}

void cli_free_profiles(server_profiles *offered) {
    for (size_t i = 0; i < offered->count; i++) {
        free((char *)offered->names[i]);
        saker_profile_free(offered->items[i]);
    }
    free(offered->names);
    free(offered->items);
}
