/* Making folders, and the locks through which processes share them. */
#ifndef SK_BASE_FOLDER_H
#define SK_BASE_FOLDER_H

#include "base/file.h"

/* Makes a folder and those above it, where they are missing. */
saker_status sk_file_make_folders(const char *path, saker_error *error);

/* Locks the file `path`, making it if need be. `*descriptor` is -1 while another holds it. */
saker_status sk_file_try_lock(const char *path, int *descriptor, saker_error *error);
void sk_file_unlock(const char *path, int descriptor); /* also removes the file */

/* Removes the files of `folder` that end with `suffix` and that nobody has locked. */
void sk_file_sweep(const char *folder, const char *suffix);

#endif
