#include "cli/resume.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/saved_chat.h"

/* Two chats on one file would overwrite each other's turns. Making the folder also shows, before
 * anything is typed, that the place can be written. */
static saker_status lock_folder(cli_resume *resume, saker_error *error) {
    int length = snprintf(resume->folder, sizeof resume->folder, "%s.state", resume->path);
    if ((size_t)length >= sizeof resume->folder)
        return cli_wrong_call(error, "the path after --resume is too long");
    if (mkdir(resume->folder, S_IRWXU) != 0 && errno != EEXIST)
        return cli_fail_errno(error, resume->folder);
    resume->lock = open(resume->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (resume->lock < 0)
        return cli_fail_errno(error, resume->folder);
    resume->locked = flock(resume->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    if (resume->locked)
        return SAKER_OK;
    close(resume->lock);
    return cli_fail(error, SAKER_ERROR_IO, "%s is in use by another chat", resume->path);
}

static const char *text_of(json_object *message, const char *key) {
    return json_object_get_string(json_object_object_get(message, key));
}

static saker_status reconcile(const cli_resume *resume, cli_session_settings *settings,
                              saker_error *error) {
    bool raw = json_object_is_type(resume->saved, json_type_string);
    if (raw != settings->raw)
        return cli_wrong_call(error, "%s was saved %s --raw, and must be resumed so", resume->path,
                              raw ? "with" : "without");
    json_object *first = raw ? NULL : json_object_array_get_idx(resume->saved, 0);
    if (!first)
        return SAKER_OK;
    const char *system =
        strcmp(text_of(first, "role"), "system") == 0 ? text_of(first, "content") : NULL;
    if (settings->system && (!system || strcmp(system, settings->system) != 0))
        return cli_wrong_call(error,
                              "%s was not begun with this --system; leave the flag out, or change "
                              "the message in the file",
                              resume->path);
    settings->system = system;
    return SAKER_OK;
}

saker_status cli_resume_open(cli_resume *resume, const char *path, cli_session_settings *settings,
                             saker_error *error) {
    resume->path = path;
    if (!path)
        return SAKER_OK;
    struct stat info;
    if (strcmp(path, "-") == 0 || (stat(path, &info) == 0 && !S_ISREG(info.st_mode)))
        return cli_wrong_call(error, "--resume needs a regular file, which %s is not", path);
    CLI_TRY(lock_folder(resume, error));
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return SAKER_OK;
    CLI_TRY(cli_read_saved_chat(path, &resume->saved, error));
    return resume->saved ? reconcile(resume, settings, error) : SAKER_OK;
}

void cli_resume_close(cli_resume *resume) {
    json_object_put(resume->saved);
    if (!resume->locked)
        return;
    rmdir(resume->folder); /* if it is empty */
    close(resume->lock);
}

/* Says whether anything has been said yet. */
static bool restore_messages(json_object *messages, cli_session *session) {
    size_t count = json_object_array_length(messages);
    if (count <= (session->settings->system ? 1 : 0))
        return false;
    cli_add_object(&session->chat, "messages", &(cli_object){.json = json_object_get(messages)});
    return true;
}

saker_status cli_resume_restore(const cli_resume *resume, cli_session *session,
                                saker_error *error) {
    json_object *saved = resume->saved;
    if (!saved)
        return SAKER_OK;
    if (session->settings->raw)
        CLI_TRY(cli_text_append(&session->raw, json_object_get_string(saved),
                                (size_t)json_object_get_string_len(saved), resume->path, error));
    if (session->settings->raw ? session->raw.length == 0 : !restore_messages(saved, session))
        return SAKER_OK;
    saker_error reason;
    if (saker_sequence_load(session->sequence, resume->folder, &reason) == SAKER_OK)
        cli_note("resumed %s, with the state of %zu tokens", resume->path,
                 saker_sequence_length(session->sequence));
    else
        cli_note("note: the state is rebuilt from the saved messages, since %s", reason.message);
    return SAKER_OK;
}

static saker_status save_messages(const char *path, const cli_session *session,
                                  saker_error *error) {
    const cli_text *raw = &session->raw;
    json_object *content =
        session->settings->raw
            ? json_object_new_string_len(raw->length ? raw->data : "", (int)raw->length)
            : json_object_get(json_object_object_get(session->chat.json, "messages"));
    saker_status status = content && !session->chat.failed
                              ? cli_write_saved_chat(path, content, error)
                              : cli_fail_memory(error);
    json_object_put(content);
    return status;
}

saker_status cli_resume_save(cli_resume *resume, cli_session *session, saker_error *error) {
    if (!resume->path)
        return SAKER_OK;
    CLI_TRY(save_messages(resume->path, session, error));
    saker_error reason;
    bool failed = saker_sequence_save(session->sequence, resume->folder, &reason) != SAKER_OK;
    if (failed && !resume->noted_failure)
        cli_note("note: the messages are saved, but not their state: %s", reason.message);
    resume->noted_failure = failed;
    return SAKER_OK;
}
