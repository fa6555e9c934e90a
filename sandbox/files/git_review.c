#include "sandbox/files/git_review.h"

#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/git_index.h"
#include "sandbox/files/git_settings.h"

/* What `git init`, `git clone`, `git push -u` and their like write. None names a program. */
static const char plain_keys[] =
    "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase "
    "core.precomposeunicode core.symlinks core.autocrlf core.sparsecheckout* extensions.objectformat "
    "extensions.refstorage user.name user.email init.defaultbranch pull.rebase pull.ff push.default "
    "push.autosetupremote commit.gpgsign remote.*.url remote.*.pushurl remote.*.fetch remote.*.tagopt "
    "remote.*.promisor remote.*.partialclonefilter branch.*.remote branch.*.merge branch.*.rebase "
    "submodule.active submodule.*.active submodule.*.url lfs.repositoryformatversion";

/* A push to a folder runs its hooks, and HELPER::ADDRESS or an unknown scheme names a program. */
static bool is_network_url(const char *url) {
    const char *end = url + strcspn(url, ":/");
    if (strncmp(end, "://", 3) != 0)
        return end[0] == ':' && end[1] != ':'; /* HOST:PATH, for ssh */
    KM_AUTO(km_free_drop) char *scheme = km_format(" %.*s ", (int)(end - url), url);
    return strstr(" https http ssh git ", scheme) != NULL;
}

/* Git takes the name of a remote that has no URL for a folder. */
static bool has_plain_value(const km_git_settings *all, const km_git_setting *setting) {
    if (km_slice_ends(km_slice_of(setting->key), KM_SLICE("url")))
        return is_network_url(setting->value);
    if (fnmatch("branch.*.remote", setting->key, 0) != 0 || strcmp(setting->value, ".") == 0)
        return true;
    KM_AUTO(km_free_drop) char *key = km_format("remote.%s.url", setting->value);
    return is_network_url(setting->value) || km_git_settings_get(all, key) != NULL;
}

static bool is_plain(const km_git_settings *all, const km_git_setting *setting) {
    for (km_slice rest = km_slice_of(plain_keys); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *pattern = km_slice_dup(km_slice_word(&rest));
        if (fnmatch(pattern, setting->key, 0) == 0)
            return has_plain_value(all, setting);
    }
    return false;
}

static bool is_plain_config(const km_view *view, const char *path, const struct stat *status) {
    KM_AUTO(km_git_settings_drop) km_git_settings settings = {0};
    km_error unused;
    if (!S_ISREG(status->st_mode) || km_failed(km_git_settings_of_file(view, path, NULL, &settings, &unused)))
        return false;
    for (size_t i = 0; i < settings.count; i++)
        if (!is_plain(&settings, &settings.items[i]))
            return false;
    return true;
}

static bool has_only_samples(const km_view *view, const char *path, const struct stat *status) {
    (void)view;
    if (!S_ISDIR(status->st_mode) || access(path, R_OK | X_OK) < 0)
        return false;
    KM_AUTO(km_strings_drop) km_strings names = km_folder_list(path);
    for (size_t i = 0; i < names.count; i++)
        if (!km_slice_ends(km_slice_of(names.items[i]), KM_SLICE(".sample")))
            return false;
    return true;
}

static const struct {
    const char *name;
    bool (*is_harmless)(const km_view *view, const char *path, const struct stat *status); /* NULL: never */
} parts[] = {
    {"commondir", NULL}, {"config.worktree", NULL}, {"config", is_plain_config}, {"hooks", has_only_samples}};

static km_strings suspects_in(const km_view *view, const char *git_folder) {
    km_strings suspects = {0};
    for (size_t i = 0; i < KM_COUNT(parts); i++) {
        KM_AUTO(km_free_drop) char *path = km_path_join(git_folder, parts[i].name);
        struct stat status;
        if (lstat(path, &status) == 0 && !km_strings_has(&view->lifted, path) &&
            (parts[i].is_harmless == NULL || !parts[i].is_harmless(view, path, &status)))
            km_paths_add(&suspects, path);
    }
    return suspects;
}

/* With a HEAD, the folder itself passes for a bare repository. */
static bool is_suspect_head(const km_view *view, const char *top, const char *head) {
    struct stat status;
    if (lstat(head, &status) < 0 || km_strings_has(&view->lifted, head))
        return false;
    KM_AUTO(km_strings_drop) km_strings suspects = suspects_in(view, top);
    return suspects.count > 0;
}

static km_strings suspects_at(const km_view *view, const char *top) {
    KM_AUTO(km_free_drop) char *entry = km_path_join(top, ".git");
    KM_AUTO(km_free_drop) char *head = km_path_join(top, "HEAD");
    km_strings suspects = {0};
    struct stat status;
    if (lstat(entry, &status) == 0 ? !S_ISDIR(status.st_mode) || access(entry, R_OK | X_OK) < 0
                                   : errno != ENOENT)
        km_paths_add(&suspects, entry);
    else
        suspects = suspects_in(view, entry);
    if (!km_strings_has(&view->bare, top) && is_suspect_head(view, top, head))
        km_paths_add(&suspects, head);
    return suspects;
}

/* Whoever may write the settings needs no detour. */
static bool has_free_hand(const km_view *view, const km_git_folders *git) {
    KM_AUTO(km_free_drop) char *config = km_path_join(git->common, "config");
    return km_strings_has(&view->lifted, config);
}

void km_git_review(const km_view *view, km_git_suspect_fn *on_suspect, void *owner) {
    KM_AUTO(km_strings_drop) km_strings tops = {0};
    for (size_t i = 0; i < view->repositories.count; i++)
        km_paths_add(&tops, view->repositories.items[i]);
    for (size_t i = 0; i < view->unborn.count; i++)
        km_paths_add(&tops, view->unborn.items[i]);
    for (size_t i = 0; i < tops.count; i++) {
        const char *top = tops.items[i];
        KM_AUTO(km_strings_drop) km_strings suspects = {0};
        if (km_view_writable_base(view, top) != NULL && !km_strings_has(&view->repositories, top))
            suspects = suspects_at(view, top);
        for (size_t j = 0; j < suspects.count; j++)
            on_suspect(owner, suspects.items[j]);
        KM_AUTO(km_git_folders_drop) km_git_folders git = km_git_folders_find(top);
        if (git.own == NULL || strcmp(git.top, top) != 0 || has_free_hand(view, &git))
            continue;
        KM_AUTO(km_strings_drop) km_strings doubtful = km_git_index_add_nested(&git, &tops);
        for (size_t j = 0; j < doubtful.count; j++)
            on_suspect(owner, doubtful.items[j]);
    }
}
