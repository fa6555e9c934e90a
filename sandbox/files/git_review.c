#include "sandbox/files/git_review.h"

#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/git_settings.h"

/* What `git init`, `git clone`, `git push -u` and their like write. None names a program. */
static const char plain_keys[] =
    "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase "
    "core.precomposeunicode core.symlinks core.autocrlf core.sparsecheckout* extensions.objectformat "
    "extensions.refstorage user.name user.email init.defaultbranch pull.rebase pull.ff push.default "
    "push.autosetupremote commit.gpgsign remote.*.url remote.*.pushurl remote.*.fetch remote.*.tagopt "
    "remote.*.promisor remote.*.partialclonefilter branch.*.remote branch.*.merge branch.*.rebase "
    "submodule.active submodule.*.active submodule.*.url lfs.repositoryformatversion";

/* A URL of the form HELPER::ADDRESS does name one. */
static bool is_plain(const km_git_setting *setting) {
    for (km_slice rest = km_slice_of(plain_keys); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *pattern = km_slice_dup(km_slice_word(&rest));
        if (fnmatch(pattern, setting->key, 0) == 0)
            return strstr(setting->value, "::") == NULL;
    }
    return false;
}

static bool is_plain_config(const km_view *view, const char *path, const struct stat *status) {
    KM_AUTO(km_git_settings_drop) km_git_settings settings = {0};
    km_error unused;
    if (!S_ISREG(status->st_mode) || km_failed(km_git_settings_of_file(view, path, NULL, &settings, &unused)))
        return false;
    for (size_t i = 0; i < settings.count; i++)
        if (!is_plain(&settings.items[i]))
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

static bool is_open_folder(const km_view *view, const char *path, const struct stat *status) {
    (void)view;
    return S_ISDIR(status->st_mode) && access(path, X_OK) == 0;
}

static const struct {
    const char *name;
    bool (*is_harmless)(const km_view *view, const char *path, const struct stat *status); /* NULL: never */
} parts[] = {{".git", is_open_folder},
             {".git/commondir", NULL},
             {".git/config.worktree", NULL},
             {".git/config", is_plain_config},
             {".git/hooks", has_only_samples}};

void km_git_review(const km_view *view, const char *top, km_strings *suspects) {
    for (size_t i = 0; i < KM_COUNT(parts); i++) {
        KM_AUTO(km_free_drop) char *path = km_path_join(top, parts[i].name);
        struct stat status;
        bool is_there = lstat(path, &status) == 0;
        bool is_suspect = is_there
                              ? parts[i].is_harmless == NULL || !parts[i].is_harmless(view, path, &status)
                              : errno != ENOENT;
        if (is_suspect && !km_strings_has(&view->lifted, path))
            km_paths_add(suspects, path);
        if (i == 0 && (is_suspect || !is_there))
            return;
    }
}
