/* Keeping a chat's messages in a file, and its state in a folder beside that. The messages are what
 * counts: whatever state is missing or does not fit is computed from them again. */
#ifndef CLI_RESUME_H
#define CLI_RESUME_H

#include <limits.h>

#include "cli/session.h"

/* Starts as {0}, and with a NULL path each function does nothing. */
typedef struct cli_resume {
    const char *path;
    char folder[PATH_MAX];
    int lock;
    bool locked;
    json_object *saved; /* what the file held at the start, or NULL */
    bool noted_failure; /* to save the state */
} cli_resume;

/* Takes the file, which need not exist, and checks it against the flags. A saved system message is
 * lent to `settings`. Close this also after a failure. */
saker_status cli_resume_open(cli_resume *resume, const char *path, cli_session_settings *settings,
                             saker_error *error);
void cli_resume_close(cli_resume *resume);

/* Puts the saved conversation into a new session. */
saker_status cli_resume_restore(const cli_resume *resume, cli_session *session, saker_error *error);

/* Fails only if the messages cannot be saved. */
saker_status cli_resume_save(cli_resume *resume, cli_session *session, saker_error *error);

#endif
