#include "sandbox/files/git_index.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/git_entries.h"

/* The index doesn't say which it has. Read with the wrong one, it names paths that don't exist. */
static const size_t hash_sizes[] = {20, 32};

typedef struct {
    const char *top;
    km_strings *tops;
    bool is_split; /* then an entry's mode may be in one file and its name in another */
    bool is_complete;
} search;

/* Git writes no such name, but follows one, to a place where no review would look. */
static bool leaves_work_tree(const char *name) {
    KM_AUTO(km_free_drop) char *framed = km_format("/%s/", name);
    return name[0] == '/' || strstr(framed, "/../") != NULL;
}

/* False if git could enter a repository there that isn't added. */
static bool add_if_repository(search *self, const char *name) {
    KM_AUTO(km_free_drop) char *path = km_path_join(self->top, name);
    if (strlen(path) > PATH_MAX - NAME_MAX) /* git's relative paths reach files that whole ones don't */
        return false;
    KM_AUTO(km_free_drop) char *entry = km_path_join(path, ".git");
    struct stat status;
    KM_AUTO(km_free_drop) char *top = lstat(entry, &status) == 0 ? realpath(path, NULL) : NULL;
    if (top == NULL)
        return errno != EACCES;
    if (leaves_work_tree(name) || self->tops->count >= KM_GIT_MAX_REPOSITORIES)
        return false;
    km_paths_add(self->tops, top);
    return true;
}

static bool on_entry(void *owner, const char *name, bool is_gitlink) {
    search *self = owner;
    if (self->is_complete && name[0] != '\0' && (is_gitlink || self->is_split))
        self->is_complete = add_if_repository(self, name);
    return self->is_complete;
}

static void search_file(search *self, const char *folder, const char *name) {
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, name);
    KM_AUTO(km_fd_drop) int place = km_path_open_exactly(path);
    if (place < 0 && errno == ENOENT)
        return;
    KM_AUTO(km_fd_drop) int file = km_file_reopen(place);
    KM_AUTO(km_buffer_drop) km_buffer index = {0};
    km_error unused;
    if (file < 0 || km_failed(km_fd_read(file, path, KM_MIB(256), &index, &unused)))
        self->is_complete = false;
    for (size_t i = 0; i < KM_COUNT(hash_sizes); i++)
        km_git_entries_read(km_buffer_slice(&index), hash_sizes[i], on_entry, self);
}

static void search_work_tree(const char *top, const char *own, km_strings *tops, km_strings *doubtful) {
    search self = {.top = top, .tops = tops, .is_complete = true};
    KM_AUTO(km_strings_drop) km_strings names = km_folder_list(own);
    for (size_t i = 0; i < names.count && self.is_complete; i++) {
        if (km_slice_starts(km_slice_of(names.items[i]), KM_SLICE("sharedindex."))) {
            self.is_split = true;
            search_file(&self, own, names.items[i]);
        }
    }
    search_file(&self, own, "index");
    if (!self.is_complete)
        km_strings_adopt(doubtful, km_path_join(own, "index"));
}

/* All work trees keep their index in the one git folder, so a run in any can write them all. */
km_strings km_git_index_add_nested(const km_git_folders *git, km_strings *tops) {
    km_strings doubtful = {0};
    search_work_tree(git->top, git->own, tops, &doubtful);
    KM_AUTO(km_free_drop) char *main_top = km_path_parent(git->common);
    if (strcmp(git->own, git->common) != 0 && strcmp(km_path_name(git->common), ".git") == 0)
        search_work_tree(main_top, git->common, tops, &doubtful);
    KM_AUTO(km_free_drop) char *linked = km_path_join(git->common, "worktrees");
    KM_AUTO(km_strings_drop) km_strings names = km_folder_list(linked);
    for (size_t i = 0; i < names.count; i++) {
        KM_AUTO(km_free_drop) char *own = km_path_join(linked, names.items[i]);
        KM_AUTO(km_free_drop) char *entry = km_git_pointer_follow(own, "gitdir");
        KM_AUTO(km_free_drop) char *top = entry != NULL ? km_path_parent(entry) : NULL;
        if (top != NULL && strcmp(own, git->own) != 0)
            search_work_tree(top, own, tops, &doubtful);
    }
    return doubtful;
}
