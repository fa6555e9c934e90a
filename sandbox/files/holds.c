#include "sandbox/files/holds.h"

#include <errno.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/grants.h"
#include "sandbox/files/pins.h"

static const char credentials[] =
    ".ssh .gnupg .aws .azure .kube .docker .oci .boto .s3cfg .netrc .git-credentials .npmrc .pypirc .pgpass "
    ".vault-token .password-store .terraform.d/credentials.tfrc.json .cargo/credentials "
    ".cargo/credentials.toml .gem/credentials .m2/settings.xml .claude/.credentials.json .codex/auth.json "
    ".cache/huggingface/token .config/gcloud .config/gh .config/glab-cli .config/doctl .config/rclone "
    ".config/sops .config/git/credentials .config/containers/auth.json .local/share/keyrings .mozilla "
    ".config/google-chrome .config/chromium .local/state/keymoat-homes";

static void lock_end(km_view *view, const km_trail *trail) {
    km_pins_add_trail(view, trail);
    if (!km_view_is_writable(view, trail->end))
        return;
    KM_AUTO(km_free_drop) char *destination = km_trail_destination(trail);
    if (trail->failure == 0)
        km_view_put(view, trail->end, KM_BIND_LOCKED, &trail->status);
    else if (trail->failure != ENOTDIR) /* that file is pinned */
        km_paths_add(&view->forbidden, destination);
}

void km_holds_lock(km_view *view, const char *path) {
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(path);
    KM_AUTO(km_free_drop) char *destination = km_trail_destination(&trail);
    if (km_strings_has(&view->lifted, destination))
        return;
    /* A setting such as `core.hooksPath = .` can't mean that all work is locked. */
    if (km_path_is_within(view->project, destination) || km_view_holds_home(view, destination))
        km_pins_add_trail(view, &trail);
    else
        lock_end(view, &trail);
}

void km_holds_lock_each(km_view *view, const char *folder, const char *names) {
    for (km_slice rest = km_slice_of(names); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_word(&rest));
        KM_AUTO(km_free_drop) char *path = km_path_join(folder, name);
        if (km_view_is_writable(view, path))
            km_holds_lock(view, path);
    }
}

void km_holds_lock_reads(km_view *view, const km_files_scope *files) {
    for (size_t i = 0; i < files->read.count; i++) {
        KM_AUTO(km_trail_drop) km_trail trail = km_grants_follow(view, files->read.items[i]);
        if (trail.links.count > 0)
            lock_end(view, &trail);
    }
}

/* `if_missing` is the list for a path that shows but isn't there. */
static void hide_end(km_view *view, const km_trail *trail, km_strings *if_missing) {
    km_pins_add_trail(view, trail);
    KM_AUTO(km_free_drop) char *destination = km_trail_destination(trail);
    if (trail->failure != 0) {
        if (km_view_find(view, destination) != NULL)
            km_paths_add(if_missing, destination);
        return;
    }
    KM_AUTO(km_strings_drop) km_strings places = km_view_places(view, trail->end);
    const km_bind *frame = km_view_at(view, trail->end);
    if (frame != NULL && frame->kind == KM_BIND_FRAME)
        km_paths_add(&places, trail->end);
    for (size_t i = view->bind_count; i > 0; i--) { /* only a named entry wins by lying deeper */
        km_bind *bind = &view->binds[i - 1];
        if ((bind->kind == KM_BIND_TOOLCHAIN || bind->is_implied) &&
            km_path_is_within(bind->path, trail->end))
            km_view_remove(view, bind);
    }
    for (size_t i = 0; i < places.count; i++) {
        KM_AUTO(km_free_drop) char *parent = km_path_parent(places.items[i]);
        if (km_view_at(view, places.items[i]) != NULL || km_bind_is_hosts(km_view_holder(view, parent)))
            km_view_put(view, places.items[i], KM_BIND_HIDDEN, &trail->status);
    }
}

static void hide_credentials(km_view *view, const char *home) {
    for (km_slice rest = km_slice_of(credentials); rest.len > 0;) {
        km_slice name = km_slice_word(&rest);
        KM_AUTO(km_free_drop) char *path = km_format("%s/%.*s", home, KM_SLICE_ARGS(name));
        if (km_view_find(view, path) == NULL)
            continue;
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(path);
        if (!km_strings_has(&view->granted, trail.end) && !km_strings_has(&view->lifted, path) &&
            !km_path_is_within(view->home, trail.end) && strcmp(trail.end, view->project) != 0)
            hide_end(view, &trail, km_view_is_writable(view, path) ? &view->forbidden : &view->awaited);
    }
}

KM_RESULT km_holds_hide(km_view *view, const km_files_scope *files, km_error *err) {
    for (size_t i = 0; i < files->hide.count; i++) {
        KM_AUTO(km_trail_drop) km_trail trail = km_grants_follow(view, files->hide.items[i]);
        if (trail.failure == 0 && strcmp(trail.end, view->project) == 0)
            return km_fail(err, KM_E_USAGE,
                           "files.hide '%s' is the working directory; start keymoat in another",
                           files->hide.items[i]);
        hide_end(view, &trail, &view->awaited);
    }
    hide_credentials(view, view->home);
    if (view->account_home != NULL && strcmp(view->account_home, view->home) != 0)
        hide_credentials(view, view->account_home);
    return KM_OK;
}
