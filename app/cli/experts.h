/* An experts file on this machine: reading it, and finding the files that it names. */
#ifndef CLI_EXPERTS_H
#define CLI_EXPERTS_H

#include "cli/command.h"
#include "server/server.h"

/* Reads the file, and downloads the repos that it names. A model that is the one of --model is left
 * out. `profile`, unless NULL, replaces the router's. Free the file also after a failure. */
saker_status cli_read_experts(const cli_call *call, const char *path, const char *profile,
                              experts_file *file, saker_error *error);

/* The `load` of server_models, whose `user` is the call. */
saker_status cli_load_expert_model(const void *call, const char *path, saker_model **model,
                                   saker_error *error);

#endif
