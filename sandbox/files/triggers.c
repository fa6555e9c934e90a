#include "sandbox/files/triggers.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/git_identity.h"
#include "sandbox/files/git_locks.h"
#include "sandbox/files/holds.h"

static const char in_projects[] = ".envrc .mcp.json .vscode  .zed .claude/settings.json "
                                  ".claude/settings.local.json .cursor/mcp.json .cursor/hooks.json "
                                  ".codex/config.toml .gemini/settings.json";

/* These run only once the user has set something up, or are made by an editor whenever it opens the folder.
 */
static const struct {
    const char *folder, *pattern;
} if_present[] = {{".claude", "settings*.json"},    {".claude", "hooks"}, {".", ".husky"}, {".", ".idea"},
                  {".", ".pre-commit-config.yaml"}, {".", "lefthook.yml"}};

static const char in_homes[] =
    ".profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshenv .zprofile .zshrc .zlogin "
    ".xprofile .xsessionrc .pam_environment .gitconfig .vimrc .tmux.conf .claude.json .config/git "
    ".config/fish .config/nvim .config/direnv .config/autostart .config/systemd .config/environment.d "
    ".local/share/systemd .local/bin bin .config/pip .pip";

static void lock_present(km_view *view, const char *top, const char *name, const char *pattern) {
    KM_AUTO(km_free_drop) char *path = km_path_join(top, name);
    KM_AUTO(km_free_drop) char *folder = realpath(path, NULL);
    if (folder == NULL)
        return;
    KM_AUTO(km_strings_drop) km_strings names = {0};
    if (strchr(pattern, '*') != NULL)
        names = km_folder_list(folder);
    else
        km_strings_add(&names, km_slice_of(pattern));
    for (size_t i = 0; i < names.count; i++) {
        KM_AUTO(km_free_drop) char *entry = km_path_join(folder, names.items[i]);
        struct stat status;
        if (fnmatch(pattern, names.items[i], 0) == 0 && lstat(entry, &status) == 0)
            km_holds_lock(view, entry);
    }
}

static void lock_in_project(km_view *view, const char *top) {
    km_holds_lock_each(view, top, in_projects);
    for (size_t i = 0; i < KM_COUNT(if_present); i++)
        lock_present(view, top, if_present[i].folder, if_present[i].pattern);
}

/* The project counts even if it is read-only, as its git folder may not be. */
static km_strings list_tops(const km_view *view) {
    km_strings tops = {0};
    km_paths_add(&tops, view->project);
    for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (bind->kind == KM_BIND_WRITABLE && S_ISDIR(bind->status.st_mode) && !bind->is_implied &&
            km_strings_has(&view->lifted, bind->source) && !km_view_is_redundant(view, bind))
            km_paths_add(&tops, bind->path);
    return tops;
}

KM_RESULT km_triggers_lock(km_view *view, const km_strings *host_variables, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings tops = list_tops(view);
    KM_AUTO(km_git_folders_drop) km_git_folders git = km_git_folders_find(view->project);
    KM_AUTO(km_git_settings_drop) km_git_settings users = {0};
    KM_TRY(km_git_settings_of_user(view, host_variables, git.own, "user author committer " KM_GIT_LOCK_WORDS,
                                   &users, err));
    KM_TRY(km_git_lock(view, &tops, &users, err));
    for (size_t i = 0; i < tops.count; i++)
        lock_in_project(view, tops.items[i]);
    km_holds_lock_each(view, view->home, in_homes);
    if (view->account_home != NULL && strcmp(view->account_home, view->home) != 0)
        km_holds_lock_each(view, view->account_home, in_homes);
    km_git_identity_write(&users, host_variables, &view->git_config);
    return KM_OK;
}
