#include "sandbox/files/posts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* The bind that a path's own entry comes from; a locked folder is still part of the one around it. */
static const km_bind *base_of(const km_view *view, const char *path) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(path);
    const km_bind *base = km_view_holder(view, parent);
    while (base != NULL && base->kind == KM_BIND_LOCKED) {
        free(parent);
        parent = km_path_parent(base->path);
        base = km_view_holder(view, parent);
    }
    return km_bind_is_hosts(base) && !km_path_is_within_any(parent, &view->hidden) ? base : NULL;
}

/* A path is listed once, so the stronger covers must come first. */
static void add(const km_view *view, km_posts *posts, const char *path, km_post model) {
    model.base = base_of(view, path);
    if (model.base == NULL || (model.cover != KM_COVER_HIDE && model.base->kind != KM_BIND_WRITABLE))
        return;
    for (size_t i = 0; i < posts->count; i++)
        if (strcmp(posts->items[i].path, path) == 0)
            return;
    model.path = km_strdup(path);
    posts->items = km_resize(posts->items, posts->count + 1, sizeof *posts->items);
    posts->items[posts->count++] = model;
}

static void add_each(const km_view *view, km_posts *posts, const km_strings *paths, km_post model) {
    for (size_t i = 0; i < paths->count; i++)
        add(view, posts, paths->items[i], model);
}

static void add_binds(const km_view *view, km_posts *posts, km_bind_kind kind, km_cover cover) {
    for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (bind->kind == kind)
            add(view, posts, bind->path, (km_post){.cover = cover});
}

static int compare_posts(const void *a, const void *b) {
    return strcmp(((const km_post *)a)->path, ((const km_post *)b)->path);
}

/* Held open, since the user may move the project while the sandbox is in it. */
static KM_RESULT open_base(const km_view *view, km_posts *posts, km_post *post, km_error *err) {
    int *folder = &posts->base_folders[post->base - view->binds];
    if (*folder < 0 && (*folder = km_path_open_exactly(post->base->source)) < 0)
        return km_fail_errno(err, "cannot open %s", post->base->source);
    post->base_folder = *folder;
    return KM_OK;
}

KM_RESULT km_posts_list(const km_view *view, km_posts *posts, km_error *err) {
    add_each(view, posts, &view->hidden, (km_post){.cover = KM_COVER_HIDE, .is_vital = true});
    add_binds(view, posts, KM_BIND_HIDDEN, KM_COVER_HIDE);
    add_each(view, posts, &view->read_only, (km_post){.cover = KM_COVER_LOCK});
    add_binds(view, posts, KM_BIND_LOCKED, KM_COVER_LOCK);
    add_binds(view, posts, KM_BIND_READABLE, KM_COVER_LOCK);
    add_each(view, posts, &view->pinned, (km_post){.cover = KM_COVER_PIN});
    add_each(view, posts, &view->forbidden, (km_post){.cover = KM_COVER_LOCK, .state = KM_POST_FORBIDDEN});
    add_each(view, posts, &view->awaited, (km_post){.cover = KM_COVER_HIDE, .state = KM_POST_AWAITED});
    if (posts->count > 1)
        qsort(posts->items, posts->count, sizeof *posts->items, compare_posts);
    posts->base_folders = km_resize(NULL, view->bind_count, sizeof *posts->base_folders);
    while (posts->base_count < view->bind_count)
        posts->base_folders[posts->base_count++] = -1;
    for (size_t i = 0; i < posts->count; i++)
        KM_TRY(open_base(view, posts, &posts->items[i], err));
    return KM_OK;
}

void km_posts_drop(km_posts *posts) {
    for (size_t i = 0; i < posts->count; i++)
        free(posts->items[i].path);
    for (size_t i = 0; i < posts->base_count; i++)
        km_fd_drop(&posts->base_folders[i]);
    free(posts->items);
    free(posts->base_folders);
    *posts = (km_posts){0};
}

/* The sandbox is the user, so it can take the user's rights to a folder away. */
static bool regain(int folder, int rights) {
    if (faccessat(folder, "", rights, AT_EMPTY_PATH) == 0)
        return true;
    KM_AUTO(km_free_drop) char *path = km_fd_path(folder);
    struct stat status;
    return fstat(folder, &status) == 0 && chmod(path, (status.st_mode & ALLPERMS) | S_IRWXU) == 0;
}

km_reach km_post_reach(const km_post *post, km_lookout *lookout) {
    km_reach reach = {.folder = fcntl(post->base_folder, F_DUPFD_CLOEXEC, 0)};
    for (km_slice rest = km_slice_of(post->path + strlen(post->base->path) + 1);;) {
        reach.name = km_slice_dup(km_slice_cut(&rest, '/'));
        reach.is_post = rest.len == 0;
        if (post->base->kind == KM_BIND_WRITABLE)
            regain(reach.folder, R_OK | X_OK);
        if (lookout != NULL)
            km_lookout_watch(lookout, reach.folder, reach.name);
        KM_AUTO(km_fd_drop) int entry = openat(reach.folder, reach.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        reach.failure = entry < 0 || fstat(entry, &reach.status) < 0 ? errno : 0;
        if (reach.is_post || reach.failure != 0 || !S_ISDIR(reach.status.st_mode))
            return reach;
        km_reach_drop(&reach);
        reach.folder = km_fd_take(&entry);
    }
}

void km_reach_drop(km_reach *reach) {
    km_fd_drop(&reach->folder);
    free(reach->name);
    reach->name = NULL;
}

/* The name is random, or the sandbox could have taken it. */
char *km_reach_move_aside(const km_reach *reach) {
    uint64_t mark;
    if (getrandom(&mark, sizeof mark, 0) != sizeof mark)
        return NULL;
    char *name = km_format("%s.keymoat-%012llx", reach->name, (unsigned long long)(mark >> 16));
    regain(reach->folder, W_OK);
    if (renameat(reach->folder, reach->name, reach->folder, name) == 0)
        return name;
    free(name);
    return NULL;
}
