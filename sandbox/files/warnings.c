#include "sandbox/files/warnings.h"

#include <fnmatch.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "sandbox/files/git_folders.h"
#include "sandbox/files/git_settings.h"
#include "sandbox/files/shown.h"

/* A user name that is this long, with no password, is a token. */
enum { MIN_TOKEN_BYTES = 20, MAX_ENV_WARNINGS = 5 };

static void warn_of_key_file(const km_view *view, const char *path, km_strings *told) {
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(path);
    if (trail.failure != 0 || km_strings_has(told, trail.end) || km_path_is_kernels(trail.end))
        return;
    km_strings_add(told, km_slice_of(trail.end));
    KM_AUTO(km_free_drop) char *parent = km_path_parent(trail.end);
    KM_AUTO(km_strings_drop) km_strings folders = km_view_places(view, parent);
    for (size_t i = 0; i < folders.count; i++)
        if (!km_path_is_within_any(folders.items[i], &view->hidden)) {
            km_say("warning: the key file %s lies in a folder that the sandbox sees; if it is replaced, as "
                   "editors "
                   "do, the new one shows for a moment and the run ends. Move it out, or into a folder under "
                   "files.hide",
                   trail.end);
            return;
        }
}

static bool can_be_read(const km_view *view, const char *path) {
    return km_view_find(view, path) != NULL && !km_path_is_within_any(path, &view->hidden);
}

static bool is_env_name(const char *name) {
    static const char *const examples[] = {"*example*", "*sample*", "*template*", "*.tmpl",
                                           "*.tpl",     "*.dist",   "*.defaults", "*.schema"};
    for (size_t i = 0; i < KM_COUNT(examples); i++)
        if (fnmatch(examples[i], name, FNM_CASEFOLD) == 0)
            return false;
    return fnmatch("*.env", name, 0) == 0 || fnmatch(".env.*", name, 0) == 0;
}

static void warn_of_env_files(const km_view *view) {
    KM_AUTO(km_strings_drop) km_strings names = km_folder_list(view->project);
    for (size_t i = 0, told = 0; i < names.count && told < MAX_ENV_WARNINGS; i++) {
        if (!is_env_name(names.items[i]))
            continue;
        KM_AUTO(km_free_drop) char *path = km_path_join(view->project, names.items[i]);
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(path);
        if (trail.failure != 0 || !S_ISREG(trail.status.st_mode) || trail.status.st_size == 0 ||
            !can_be_read(view, trail.end))
            continue;
        km_say("warning: the command can read %s, with any keys in it; name them as secrets with "
               "'from: dotenv:PATH', or put it under files.hide",
               path);
        told++;
    }
}

static bool has_login_in_url(km_slice line) {
    for (const char *found; line.len > 0 && (found = memmem(line.ptr, line.len, "://", 3)) != NULL;) {
        line = km_slice_skip(line, (size_t)(found - line.ptr) + 3);
        km_slice rest = line;
        km_slice authority = km_slice_cut(&rest, '/');
        authority = km_slice_word(&authority);
        const char *at = authority.len > 0 ? memrchr(authority.ptr, '@', authority.len) : NULL;
        km_slice password = km_slice_take(authority, at != NULL ? (size_t)(at - authority.ptr) : 0);
        km_slice user = km_slice_cut(&password, ':');
        if (password.len > 0 || user.len >= MIN_TOKEN_BYTES)
            return true;
    }
    return false;
}

/* As CI systems leave it. */
static bool has_credential_header(km_slice line) {
    KM_AUTO(km_free_drop) char *text = km_slice_dup(line);
    return fnmatch("*extraheader*=*authorization*:*", text, FNM_CASEFOLD) == 0 ||
           fnmatch("*extraheader*=*token*:*", text, FNM_CASEFOLD) == 0;
}

static void warn_of_git_config(const km_view *view) {
    enum { MAX_LINE_BYTES = 1024 };
    KM_AUTO(km_git_folders_drop) km_git_folders git = km_git_folders_find(view->project);
    KM_AUTO(km_free_drop) char *path = git.common != NULL ? km_path_join(git.common, "config") : NULL;
    KM_AUTO(km_buffer_drop) km_buffer config = {.is_sensitive = true};
    if (path == NULL || !can_be_read(view, path) || !km_git_file_read(path, &config))
        return;
    km_slice rest = km_buffer_slice(&config);
    for (size_t number = 1; rest.len > 0; number++) {
        km_slice line = km_slice_take(km_slice_cut(&rest, '\n'), MAX_LINE_BYTES);
        if (has_login_in_url(line) || has_credential_header(line)) {
            km_say("warning: the command can read the token or password in line %zu of %s; take it out, and "
                   "use a secret with 'git: true'",
                   number, path);
            return;
        }
    }
}

void km_warn_of_keys_in_view(const km_view *view, const km_plan *plan) {
    KM_AUTO(km_strings_drop) km_strings told = {0};
    for (size_t i = 0; i < plan->key_files.count; i++)
        warn_of_key_file(view, plan->key_files.items[i], &told);
    warn_of_env_files(view);
    warn_of_git_config(view);
}
