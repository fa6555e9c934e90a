#include "sandbox/files/git_folders.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/git_settings.h"

char *km_git_pointer_follow(const char *folder, const char *name) {
    KM_AUTO(km_free_drop) char *file = km_path_join(folder, name);
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    if (!km_git_file_read(file, &text))
        return NULL;
    km_slice line = km_slice_trim(km_buffer_slice(&text));
    km_slice label = KM_SLICE("gitdir: ");
    KM_AUTO(km_free_drop)
    char *target = km_slice_dup(km_slice_skip(line, km_slice_starts(line, label) ? label.len : 0));
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, target);
    return realpath(path, NULL);
}

static char *find_top(const char *folder) {
    for (char *top = km_strdup(folder);;) {
        KM_AUTO(km_free_drop) char *entry = km_path_join(top, ".git");
        struct stat status;
        if (lstat(entry, &status) == 0)
            return top;
        char *above = strcmp(top, "/") != 0 ? km_path_parent(top) : NULL;
        free(top);
        if (above == NULL)
            return NULL;
        top = above;
    }
}

km_git_folders km_git_folders_find(const char *folder) {
    km_git_folders found = {.top = find_top(folder)};
    if (found.top == NULL)
        return found;
    KM_AUTO(km_free_drop) char *entry = km_path_join(found.top, ".git");
    struct stat status;
    bool is_folder = stat(entry, &status) == 0 && S_ISDIR(status.st_mode);
    found.own = is_folder ? realpath(entry, NULL) : km_git_pointer_follow(found.top, ".git");
    if (found.own == NULL)
        return found;
    found.common = km_git_pointer_follow(found.own, "commondir");
    if (found.common == NULL)
        found.common = km_strdup(found.own);
    return found;
}

void km_git_folders_drop(km_git_folders *folders) {
    free(folders->top);
    free(folders->own);
    free(folders->common);
    *folders = (km_git_folders){0};
}

static bool is_linked_worktree(const km_git_folders *git) {
    KM_AUTO(km_free_drop) char *expected = km_format("%s/worktrees/%s", git->common, km_path_name(git->own));
    KM_AUTO(km_free_drop) char *entry = km_path_join(git->top, ".git");
    KM_AUTO(km_free_drop) char *back = km_git_pointer_follow(git->own, "gitdir");
    return strcmp(expected, git->own) == 0 && back != NULL && strcmp(back, entry) == 0;
}

static KM_RESULT check_submodule(const km_view *view, const km_git_folders *git, bool *points_back,
                                 km_error *err) {
    KM_AUTO(km_free_drop) char *config = km_path_join(git->own, "config");
    KM_AUTO(km_git_settings_drop) km_git_settings settings = {0};
    KM_TRY(km_git_settings_of_file(view, config, "worktree", &settings, err));
    const char *work_tree = km_git_settings_get(&settings, "core.worktree");
    KM_AUTO(km_free_drop) char *named = work_tree != NULL ? km_path_join(git->own, work_tree) : NULL;
    KM_AUTO(km_free_drop) char *back = named != NULL ? realpath(named, NULL) : NULL;
    *points_back = back != NULL && strcmp(back, git->top) == 0 && strcmp(git->own, git->common) == 0;
    return KM_OK;
}

KM_RESULT km_git_show_shared(km_view *view, km_error *err) {
    KM_AUTO(km_git_folders_drop) km_git_folders git = km_git_folders_find(view->project);
    if (git.own == NULL || strcmp(git.top, view->project) != 0 || km_path_is_within(git.own, git.top) ||
        km_view_find(view, git.own) != NULL || km_folder_is_shared(git.common) ||
        km_view_holds_home(view, git.common) || km_view_was_in_reach(view, git.own))
        return KM_OK;
    bool points_back = is_linked_worktree(&git);
    if (!points_back)
        KM_TRY(check_submodule(view, &git, &points_back, err));
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(git.common);
    if (points_back && trail.failure == 0 && trail.links.count == 0)
        km_view_add(view, &trail,
                    km_view_is_writable(view, view->project) ? KM_BIND_WRITABLE : KM_BIND_READABLE);
    return KM_OK;
}
