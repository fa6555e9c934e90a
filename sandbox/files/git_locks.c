#include "sandbox/files/git_locks.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/git_index.h"
#include "sandbox/files/holds.h"

/* Bounds the files and folders of one repository that are looked into. */
enum { MAX_VISITS = 4096 };

typedef struct {
    km_view *view;
    const km_git_settings *users;
    km_strings done; /* git folders */
    size_t visits;
} survey;

static void survey_drop(survey *self) {
    km_strings_drop(&self->done);
}

/* What one git folder's settings say. */
typedef struct {
    km_strings files, hook_folders, work_trees;
} findings;

static void findings_drop(findings *found) {
    km_strings_drop(&found->files);
    km_strings_drop(&found->hook_folders);
    km_strings_drop(&found->work_trees);
}

static KM_RESULT visit(survey *self, const char *path, km_error *err) {
    if (++self->visits <= MAX_VISITS)
        return KM_OK;
    return km_fail(err, KM_E_USAGE, "the repository has too many parts to guard, such as %s; remove some",
                   path);
}

static char *expand(const km_view *view, const char *value) {
    return strncmp(value, "~/", 2) == 0 ? km_format("%s%s", view->home, value + 1) : km_strdup(value);
}

/* An include counts whatever its condition: the sandbox can change the branch. */
static void note(const km_view *view, const km_git_setting *setting, findings *found) {
    KM_AUTO(km_free_drop) char *value = expand(view, setting->value);
    KM_AUTO(km_free_drop) char *folder = km_path_parent(setting->file);
    KM_AUTO(km_free_drop) char *beside = km_path_join(folder, value);
    if (strcmp(setting->key, "include.path") == 0 || fnmatch("includeif.*.path", setting->key, 0) == 0)
        km_paths_add(&found->files, beside);
    else if (strcmp(setting->key, "core.hookspath") == 0)
        km_paths_add(&found->hook_folders, value);
    else if (strcmp(setting->key, "core.worktree") == 0)
        km_paths_add(&found->work_trees, beside);
}

static KM_RESULT lock_settings(survey *self, findings *found, km_error *err) {
    for (size_t i = 0; i < found->files.count; i++) {
        const char *file = found->files.items[i];
        KM_TRY(visit(self, file, err));
        km_holds_lock(self->view, file);
        KM_AUTO(km_git_settings_drop) km_git_settings settings = {0};
        KM_TRY(km_git_settings_of_file(self->view, file, KM_GIT_LOCK_WORDS " worktree", &settings, err));
        for (size_t j = 0; j < settings.count; j++)
            note(self->view, &settings.items[j], found);
    }
    return KM_OK;
}

/* A hook is often a symlink to a script in the project. */
static void lock_hooks(km_view *view, const char *base, const char *name) {
    KM_AUTO(km_free_drop) char *path = km_path_join(base, name);
    KM_AUTO(km_free_drop) char *folder = realpath(path, NULL);
    km_holds_lock(view, path);
    if (folder == NULL || km_view_is_writable(view, folder))
        return;
    KM_AUTO(km_strings_drop) km_strings names = km_folder_list(folder);
    for (size_t i = 0; i < names.count; i++) {
        KM_AUTO(km_free_drop) char *hook = km_path_join(folder, names.items[i]);
        if (strchr(names.items[i], '.') == NULL)
            km_holds_lock(view, hook);
    }
}

static void lock_work_tree(const survey *self, const char *path, const findings *found) {
    KM_AUTO(km_free_drop) char *top = realpath(path, NULL);
    if (top == NULL)
        return;
    KM_AUTO(km_free_drop) char *entry = km_path_join(top, ".git");
    struct stat status;
    if (stat(entry, &status) == 0 && S_ISDIR(status.st_mode)) {
        KM_AUTO(km_free_drop) char *config = km_path_join(entry, "config");
        km_holds_lock(self->view, config); /* this pins the folder, and any symlink to it */
    } else {
        km_holds_lock(self->view, entry);
    }
    /* With a HEAD of its own and a broken `.git`, the work tree would pass for a bare repository. */
    km_holds_lock_each(self->view, top, "HEAD");
    for (size_t i = 0; i < found->hook_folders.count; i++)
        lock_hooks(self->view, top, found->hook_folders.items[i]);
}

static void add_linked_worktrees(km_view *view, const char *common, findings *found, km_strings *folders) {
    KM_AUTO(km_free_drop) char *all = km_path_join(common, "worktrees");
    KM_AUTO(km_strings_drop) km_strings names = km_folder_list(all);
    for (size_t i = 0; i < names.count; i++) {
        char *own = km_path_join(all, names.items[i]);
        km_strings_adopt(folders, own);
        km_holds_lock_each(view, own, "commondir gitdir");
        km_strings_adopt(&found->files, km_path_join(own, "config.worktree"));
        KM_AUTO(km_free_drop) char *entry = km_git_pointer_follow(own, "gitdir");
        if (entry != NULL)
            km_strings_adopt(&found->work_trees, km_path_parent(entry));
    }
}

/* Adds to `modules` the folders in which this one keeps its submodules. `top` may be NULL. */
static KM_RESULT lock_git_folder(survey *self, const char *common, const char *top, km_strings *modules,
                                 km_error *err) {
    KM_AUTO(findings_drop) findings found = {0};
    KM_AUTO(km_strings_drop) km_strings folders = {0};
    km_paths_add(&self->done, common);
    km_paths_add(&folders, common);
    km_strings_adopt(&found.files, km_path_join(common, "config"));
    km_strings_adopt(&found.files, km_path_join(common, "config.worktree"));
    if (top != NULL)
        km_paths_add(&found.work_trees, top);
    for (size_t i = 0; i < self->users->count; i++)
        if (strcmp(self->users->items[i].key, "core.hookspath") == 0)
            note(self->view, &self->users->items[i], &found);
    add_linked_worktrees(self->view, common, &found, &folders);
    km_holds_lock_each(self->view, common, "commondir");
    lock_hooks(self->view, common, "hooks");
    KM_TRY(lock_settings(self, &found, err));
    for (size_t i = 0; i < found.work_trees.count; i++)
        lock_work_tree(self, found.work_trees.items[i], &found);
    for (size_t i = 0; i < folders.count; i++)
        km_strings_adopt(modules, km_path_join(folders.items[i], "modules"));
    return KM_OK;
}

/* A submodule's name may have slashes. The search goes on past a `config`, as a run may have left one in a
 * folder on the way. */
static KM_RESULT search_modules(survey *self, const char *folder, km_strings *queue, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings names = km_folder_list(folder);
    KM_AUTO(km_free_drop) char *config = km_path_join(folder, "config");
    struct stat status;
    bool is_git_folder = names.count > 0 && lstat(config, &status) == 0 && !S_ISDIR(status.st_mode);
    if (is_git_folder)
        KM_TRY(lock_git_folder(self, folder, NULL, queue, err));
    for (size_t i = 0; i < names.count; i++) {
        KM_AUTO(km_free_drop) char *word = km_format(" %s ", names.items[i]);
        KM_AUTO(km_free_drop) char *path = km_path_join(folder, names.items[i]);
        if ((is_git_folder && strstr(" objects refs logs hooks lfs rr-cache modules worktrees ", word)) ||
            lstat(path, &status) < 0 || !S_ISDIR(status.st_mode))
            continue;
        KM_TRY(visit(self, path, err));
        km_strings_add(queue, km_slice_of(path));
    }
    return KM_OK;
}

/* The user's own files matter where the sandbox can write them, as in a repository of dotfiles. */
static void lock_users_files(km_view *view, const km_git_settings *users) {
    KM_AUTO(findings_drop) findings found = {0};
    for (const km_git_setting *each = users->items; each < users->items + users->count; each++) {
        if (strcmp(each->scope, "global") != 0)
            continue;
        km_paths_add(&found.files, each->file);
        note(view, each, &found);
    }
    for (size_t i = 0; i < found.files.count; i++)
        km_holds_lock(view, found.files.items[i]);
    for (size_t i = 0; i < found.hook_folders.count; i++)
        if (found.hook_folders.items[i][0] == '/')
            lock_hooks(view, "/", found.hook_folders.items[i]);
}

/* `top` is NULL for a bare one. */
static KM_RESULT lock_repository(survey *self, const char *common, const char *top, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings queue = {0};
    KM_TRY(lock_git_folder(self, common, top, &queue, err));
    for (size_t i = 0; i < queue.count; i++)
        KM_TRY(search_modules(self, queue.items[i], &queue, err));
    return KM_OK;
}

static KM_RESULT lock_top(survey *self, const char *top, km_error *err) {
    KM_AUTO(km_git_folders_drop) km_git_folders git = km_git_folders_find(top);
    lock_work_tree(self, top, &(findings){0});
    if (git.own == NULL)
        return KM_OK;
    km_holds_lock_each(self->view, git.own, "commondir config.worktree");
    KM_AUTO(km_strings_drop) km_strings doubtful = km_git_index_add_nested(&git, &self->view->repositories);
    if (doubtful.count > 0 && km_view_is_writable(self->view, top))
        return km_fail(err, KM_E_USAGE,
                       "cannot find the submodules that %s lists; make sure that you can read it and them, "
                       "and that they lie in its work tree",
                       doubtful.items[0]);
    return km_strings_has(&self->done, git.common) ? KM_OK : lock_repository(self, git.common, top, err);
}

static bool has_entry(const char *folder, const char *name) {
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, name);
    struct stat status;
    return lstat(path, &status) == 0;
}

static void classify(km_view *view, const char *folder) {
    KM_AUTO(km_git_folders_drop) km_git_folders git = km_git_folders_find(folder);
    KM_AUTO(km_free_drop) char *entry = km_path_join(folder, ".git");
    if (git.top != NULL)
        km_paths_add(&view->repositories, git.top);
    if (has_entry(folder, "HEAD") && has_entry(folder, "objects"))
        km_paths_add(&view->bare, folder);
    if (!has_entry(folder, ".git") && !km_strings_has(&view->lifted, entry))
        km_paths_add(&view->unborn, folder);
}

KM_RESULT km_git_lock(km_view *view, const km_strings *folders, const km_git_settings *users, km_error *err) {
    KM_AUTO(survey_drop) survey self = {.view = view, .users = users};
    lock_users_files(view, users);
    for (size_t i = 0; i < folders->count; i++)
        classify(view, folders->items[i]);
    for (size_t i = 0; i < view->repositories.count; i++)
        KM_TRY(lock_top(&self, view->repositories.items[i], err));
    for (size_t i = 0; i < view->bare.count; i++)
        if (!km_strings_has(&self.done, view->bare.items[i]))
            KM_TRY(lock_repository(&self, view->bare.items[i], NULL, err));
    return KM_OK;
}
