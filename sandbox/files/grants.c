#include "sandbox/files/grants.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

typedef struct {
    const char *key, *text; /* as the user wrote them */
    km_bind_kind kind;
    km_trail trail;
    const char *planted; /* a symlink on the way that a sandbox could have made */
} entry;

typedef struct {
    entry *items;
    size_t count;
} entries;

static void entries_drop(entries *list) {
    for (size_t i = 0; i < list->count; i++)
        km_trail_drop(&list->items[i].trail);
    free(list->items);
}

km_trail km_grants_follow(const km_view *view, const char *text) {
    KM_AUTO(km_free_drop) char *path = km_path_join(view->project, text);
    return km_trail_follow(path);
}

static KM_RESULT refuse_planted(const char *link, const km_trail *trail, km_error *err) {
    return km_fail(err, KM_E_USAGE,
                   "it leads through the symlink %s, which a sandbox can change, to %s; "
                   "remove the symlink, or name its target if you trust it",
                   link, trail->end);
}

static KM_RESULT check_source(const km_trail *trail, km_bind_kind kind, km_error *err) {
    const char *path = trail->end;
    mode_t mode = trail->status.st_mode;
    if ((km_path_is_kernels(path) && !km_path_is_within(path, "/dev/shm")) || S_ISCHR(mode) || S_ISBLK(mode))
        return km_fail(err, KM_E_USAGE, "%s is a device or part of the kernel, which can't be granted", path);
    if (strcmp(path, "/run") == 0 || km_path_is_within(path, KM_OWN_FOLDER) ||
        (strcmp(path, "/etc") == 0 && kind == KM_BIND_WRITABLE))
        return km_fail(err, KM_E_USAGE, "the sandbox has its own files in %s; name something in it", path);
    if (kind != KM_BIND_WRITABLE && (S_ISSOCK(mode) || S_ISFIFO(mode)))
        return km_fail(err, KM_E_USAGE, "%s is a socket or FIFO, which can't be read-only; use --write",
                       path);
    return KM_OK;
}

static KM_RESULT grant(km_view *view, const km_trail *trail, km_bind_kind kind, km_error *err) {
    const km_bind *there = km_view_at(view, trail->end);
    if (there != NULL &&
        (there->kind == KM_BIND_DEVICE || (there->kind == KM_BIND_SYSTEM && kind == KM_BIND_READABLE)))
        return KM_OK;
    KM_TRY(check_source(trail, kind, err));
    if (there != NULL && strcmp(there->source, there->path) != 0)
        return km_fail(err, KM_E_USAGE, "`files.home` takes the place of %s; leave out one of them",
                       trail->end);
    km_view_add_links(view, trail);
    km_paths_add(&view->granted, trail->end);
    if (kind == KM_BIND_WRITABLE)
        km_paths_add(&view->lifted, trail->end);
    if (there == NULL || there->kind != KM_BIND_READABLE) /* of two entries for one path, the stricter wins */
        km_view_put(view, trail->end, kind, &trail->status);
    return KM_OK;
}

static void add_entries(const km_view *view, const char *key, const km_strings *texts, km_bind_kind kind,
                        entries *list) {
    list->items = km_resize(list->items, list->count + texts->count + 1, sizeof *list->items);
    for (size_t i = 0; i < texts->count; i++)
        list->items[list->count++] =
            (entry){key, texts->items[i], kind, km_grants_follow(view, texts->items[i]), NULL};
}

/* Asked of all entries before any is added, so that their order doesn't matter. */
static const char *planted_link(const km_view *view, const entries *list, const km_trail *trail) {
    for (size_t i = 0; i < trail->links.count; i++) {
        KM_AUTO(km_free_drop) char *folder = km_path_parent(trail->links.items[i]);
        for (const entry *other = list->items; other < list->items + list->count; other++)
            if (other->kind == KM_BIND_WRITABLE && km_path_is_within(folder, other->trail.end) &&
                strcmp(folder, "/") != 0)
                return trail->links.items[i];
    }
    return km_view_planted_link(view, trail);
}

static KM_RESULT check_home(const km_view *view, const entries *list, const km_trail *trail, km_error *err) {
    const char *link = planted_link(view, list, trail);
    if (link != NULL)
        return refuse_planted(link, trail, err);
    if (trail->failure != 0)
        return KM_OK;
    if (!S_ISDIR(trail->status.st_mode))
        return km_fail(err, KM_E_USAGE, "%s is not a folder", trail->end);
    for (const entry *each = list->items; each < list->items + list->count; each++)
        if (km_path_is_within(each->trail.end, trail->end)) /* it would show in HOME too, unguarded */
            return km_fail(err, KM_E_USAGE, "it holds the entry '%s'; give the sandbox a folder of its own",
                           each->text);
    bool holds_more = km_folder_is_shared(trail->end) || km_view_holds_home(view, trail->end) ||
                      km_path_is_within(view->project, trail->end);
    if (holds_more || strcmp(view->project, view->home) == 0)
        return km_fail(err, KM_E_USAGE, "%s",
                       holds_more ? "it is or holds your own home, the working directory or a folder of the "
                                    "whole system; give the sandbox a folder of its own"
                                  : "it would cover the working directory; start keymoat in another");
    return KM_OK;
}

static KM_RESULT add_home(km_view *view, const entries *list, const char *text, km_error *err) {
    KM_AUTO(km_trail_drop) km_trail before = km_grants_follow(view, text);
    KM_TRY(check_home(view, list, &before, err));
    if (before.failure == ENOENT)
        KM_TRY(km_trail_make_folders(&before, err));
    KM_AUTO(km_trail_drop) km_trail trail = km_grants_follow(view, text);
    KM_TRY(check_home(view, list, &trail, err));
    if (trail.failure != 0)
        return km_fail(err, KM_E_USAGE, "cannot reach %s: %s", trail.end, strerror(trail.failure));
    km_bind *home = km_view_put(view, view->home, KM_BIND_WRITABLE, &trail.status);
    free(home->source);
    home->source = km_strdup(trail.end);
    return KM_OK;
}

/* Neither a missing entry nor one behind a planted symlink brings anything into view. */
static KM_RESULT settle_doubtful(km_view *view, const entry *each, km_error *err) {
    const km_trail *trail = &each->trail;
    bool is_writable = km_view_is_writable(view, trail->end);
    bool shows = each->kind == KM_BIND_WRITABLE ? is_writable : km_view_find(view, trail->end) != NULL;
    if (each->planted != NULL && !shows)
        return refuse_planted(each->planted, trail, err);
    if (trail->failure != 0 && (trail->failure != ENOENT || each->kind != KM_BIND_WRITABLE || !is_writable))
        return km_fail(err, KM_E_USAGE, "cannot reach %s (%s); create it, or correct the entry", trail->end,
                       strerror(trail->failure));
    if (each->planted == NULL)
        km_strings_adopt(&view->lifted, km_trail_destination(trail));
    return KM_OK;
}

static KM_RESULT check_project(const km_view *view, km_error *err) {
    const char *danger = NULL;
    if (km_folder_is_shared(view->project))
        danger = "belongs to the whole system";
    else if (km_view_holds_home(view, view->project))
        danger = "is or holds your home folder";
    if (danger == NULL || km_strings_has(&view->granted, view->project))
        return KM_OK;
    return km_fail(err, KM_E_USAGE,
                   "the working directory %s %s, and the command could read and change all of it; "
                   "start keymoat in a project's folder, or pass '--write .' if you mean it",
                   view->project, danger);
}

static KM_RESULT blame(const char *key, const char *text, km_status status, km_error *err) {
    if (km_failed(status))
        km_error_prefix(err, "files.%s (--%s) '%s'", key, key, text);
    return status;
}

KM_RESULT km_grants_add(km_view *view, const km_files_scope *files, km_error *err) {
    KM_AUTO(entries_drop) entries list = {0};
    add_entries(view, "read", &files->read, KM_BIND_READABLE, &list);
    add_entries(view, "write", &files->write, KM_BIND_WRITABLE, &list);
    if (files->home != NULL)
        KM_TRY(blame("home", files->home, add_home(view, &list, files->home, err), err));
    entry *end = list.items + list.count;
    for (entry *each = list.items; each < end; each++)
        each->planted = planted_link(view, &list, &each->trail);
    for (const entry *each = list.items; each < end; each++)
        if (each->planted == NULL && each->trail.failure == 0)
            KM_TRY(blame(each->key, each->text, grant(view, &each->trail, each->kind, err), err));
    for (const entry *each = list.items; each < end; each++)
        if (each->planted != NULL || each->trail.failure != 0)
            KM_TRY(blame(each->key, each->text, settle_doubtful(view, each, err), err));
    return check_project(view, err);
}

void km_grants_merge(km_view *view) {
    for (size_t i = view->bind_count; i > 0; i--)
        if (km_view_is_redundant(view, &view->binds[i - 1]))
            km_view_remove(view, &view->binds[i - 1]);
}
