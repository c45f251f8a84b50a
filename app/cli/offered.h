/* The profiles that `serve` offers by name. */
#ifndef CLI_OFFERED_H
#define CLI_OFFERED_H

#include "cli/flags.h"
#include "server/server.h"

/* Loads the profile of each NAME=FILE. Free `offered` also after a failure. */
saker_status cli_offer_profiles(const cli_list *given, server_profiles *offered,
                                saker_error *error);

/* Fails, with its name, on a profile that was fitted for another model. */
saker_status cli_check_profiles(server_profiles offered, saker_model *model, saker_error *error);
void cli_free_profiles(server_profiles *offered);

#endif
