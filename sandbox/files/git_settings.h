/* Asks the system's git what its configuration says. Listing settings runs nothing that they name. */
#pragma once

#include "sandbox/files/view.h"

typedef struct {
    const char *scope;       /* "system", "global", "local" and so on */
    const char *file;        /* that it came from */
    const char *key, *value; /* the section and the name are in lower case */
} km_git_setting;

typedef struct {
    km_git_setting *items;
    size_t count;
    km_buffer text;
} km_git_settings;

/* Both give nothing on a machine without git, or if no file mentions one of `words`, which are between blanks
 * or NULL for any. That spares most launches the cost of starting it. */

/* One file, without those that it includes. */
KM_RESULT km_git_settings_of_file(const km_view *view, const char *file, const char *words,
                                  km_git_settings *out, km_error *err);
/* The system's and the user's, as they apply to the repository in `git_folder`, which may be NULL. */
KM_RESULT km_git_settings_of_user(const km_view *view, const km_strings *host_variables,
                                  const char *git_folder, const char *words, km_git_settings *out,
                                  km_error *err);
/* The last value, or NULL. */
const char *km_git_settings_get(const km_git_settings *settings, const char *key);
void km_git_settings_drop(km_git_settings *settings);

/* Reads a regular file that no symlink leads to, without waiting on whoever holds it. */
bool km_git_file_read(const char *path, km_buffer *out);
