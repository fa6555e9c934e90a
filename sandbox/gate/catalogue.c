#include "sandbox/gate/catalogue.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/home.h"
#include "base/memory.h"
#include "sandbox/files/path.h"
#include "sandbox/gate/shims.h"

static bool is_usable(const km_viewpoint *from, const km_found *file, bool only_fixed) {
    return km_found_exec_failure(file) == 0 &&
           (!only_fixed || (file->is_fixed && !km_found_is_writable(from, file)));
}

km_found km_catalogue_search(const km_catalogue *catalogue, km_viewpoint *from, const char *name,
                             bool only_fixed) {
    for (km_slice rest = km_slice_of(strchr(name, '/') != NULL ? "." : catalogue->search_path);
         rest.len > 0;) {
        KM_AUTO(km_free_drop) char *folder = km_slice_dup(km_slice_cut(&rest, ':'));
        KM_AUTO(km_free_drop) char *path = km_path_join(folder[0] != '\0' ? folder : ".", name);
        km_found file = km_walk(from, path);
        if (is_usable(from, &file, only_fixed))
            return file;
        km_found_drop(&file);
    }
    return (km_found){.fd = -1, .failure = ENOENT};
}

static void add_file(km_catalogue *catalogue, const char *written, km_found file) {
    catalogue->files = km_resize(catalogue->files, catalogue->file_count + 1, sizeof *catalogue->files);
    catalogue->files[catalogue->file_count++] = (km_named_file){written, file};
}

/* rustup goes straight on to the real program, so the name can mean both. Other shims first run dozens of
 * programs that no policy should have to list. */
static void see_through_shim(km_catalogue *catalogue, km_viewpoint *from, const char *name,
                             const char *path) {
    KM_AUTO(km_strings_drop) km_strings real = {0};
    km_shim_kind kind = km_shim_targets(path, km_path_name(name), &real);
    for (size_t i = 0; kind == KM_SHIM_DIRECT && i < real.count; i++) {
        km_found file = km_catalogue_search(catalogue, from, real.items[i], true);
        if (file.failure == 0)
            add_file(catalogue, name, file);
    }
    if (kind == KM_SHIM_SCRIPT)
        km_strings_adopt(&catalogue->notices,
                         km_format("%s in 'commands' is the shim %s, which needs many other programs; name "
                                   "and run the real one instead%s%s, or put its folder first on PATH",
                                   name, path, real.count > 0 ? ", such as " : "",
                                   real.count > 0 ? real.items[real.count - 1] : ""));
}

static void explain_absence(km_catalogue *catalogue, km_viewpoint *from, const char *name) {
    KM_AUTO(km_found_drop) km_found loose = km_catalogue_search(catalogue, from, name, false);
    km_strings_adopt(
        &catalogue->notices,
        loose.failure != 0
            ? km_format("%s in 'commands' is not in the sandbox, so its rule allows nothing; install it, or "
                        "put its folder on PATH",
                        name)
            : km_format("%s in 'commands' is a file or symlink that the sandbox can change, so its rule "
                        "allows nothing; lock it with 'files.read', or use {run: {under: DIR}}",
                        name));
}

static void add_name(km_catalogue *catalogue, km_viewpoint *from, const char *name) {
    from->steps_taken = 0;
    KM_AUTO(km_free_drop) char *meant = km_home_expand(catalogue->home, name);
    km_found file = km_catalogue_search(catalogue, from, meant, true);
    if (file.failure != 0) {
        explain_absence(catalogue, from, meant);
        return;
    }
    KM_AUTO(km_free_drop) char *path = km_found_path(&file);
    add_file(catalogue, name, file);
    if (path != NULL)
        see_through_shim(catalogue, from, name, path);
}

/* A folder need not exist yet. But an earlier run must not be able to widen it with a symlink. */
static KM_RESULT add_folders(km_named_folders *folders, const km_strings *written, const char *home,
                             km_viewpoint *from, km_error *err) {
    folders->items = km_resize(NULL, written->count + 1, sizeof *folders->items);
    for (size_t i = 0; i < written->count; i++) {
        from->steps_taken = 0;
        KM_AUTO(km_free_drop) char *meant = km_home_expand(home, written->items[i]);
        KM_AUTO(km_found_drop) km_found folder = km_walk(from, meant);
        if (folder.has_loose_link)
            return km_fail(err, KM_E_USAGE,
                           "the way to '{under: %s}' in 'commands' has a symlink that a sandbox can change; "
                           "remove it, or name its target if you trust it",
                           written->items[i]);
        char *path = km_found_path(&folder);
        if (path == NULL)
            return km_fail(err, KM_E_USAGE,
                           "cannot follow '{under: %s}' in 'commands' inside the sandbox: %s",
                           written->items[i], strerror(folder.failure));
        folders->items[folders->count++] = (km_named_folder){written->items[i], path};
    }
    return KM_OK;
}

KM_RESULT km_catalogue_make(km_catalogue *catalogue, const km_command_scope *scope, const char *search_path,
                            km_viewpoint *from, km_error *err) {
    *catalogue = (km_catalogue){.search_path = search_path != NULL ? search_path : "", .home = scope->home};
    for (size_t i = 0; i < scope->names.count; i++)
        add_name(catalogue, from, scope->names.items[i]);
    KM_TRY(add_folders(&catalogue->folders, &scope->folders, scope->home, from, err));
    KM_TRY(add_folders(&catalogue->open_folders, &scope->open_folders, scope->home, from, err));
    return add_folders(&catalogue->argument_folders, &scope->argument_folders, scope->home, from, err);
}

static void folders_drop(km_named_folders *folders) {
    for (size_t i = 0; i < folders->count; i++)
        free(folders->items[i].path);
    free(folders->items);
}

void km_catalogue_drop(km_catalogue *catalogue) {
    for (size_t i = 0; i < catalogue->file_count; i++)
        km_found_drop(&catalogue->files[i].file);
    free(catalogue->files);
    folders_drop(&catalogue->folders);
    folders_drop(&catalogue->open_folders);
    folders_drop(&catalogue->argument_folders);
    km_strings_drop(&catalogue->notices);
    *catalogue = (km_catalogue){0};
}

bool km_folders_hold(const km_named_folders *folders, const char *path) {
    for (size_t i = 0; path != NULL && i < folders->count; i++)
        if (km_path_is_within(path, folders->items[i].path))
            return true;
    return false;
}

/* The change time can't be set, so it gives away a write through a hard link in a writable folder. */
static bool is_unchanged(const struct statx *then, const struct statx *now) {
    return km_is_same_inode(then, now) && then->stx_ctime.tv_sec == now->stx_ctime.tv_sec &&
           then->stx_ctime.tv_nsec == now->stx_ctime.tv_nsec;
}

void km_catalogue_describe(const km_catalogue *catalogue, const km_found *file, const char *name,
                           km_program *program) {
    for (size_t i = 0; !program->is_writable && i < catalogue->file_count; i++) {
        const km_named_file *named = &catalogue->files[i];
        if (!is_unchanged(&named->file.status, &file->status))
            continue;
        km_strings_add(&program->names, km_slice_of(named->written));
        if (km_strings_has(&named->file.names, km_path_name(name)))
            km_strings_add(&program->called, km_slice_of(named->written));
    }
    for (size_t i = 0; i < catalogue->folders.count; i++)
        if (km_path_is_within(program->path, catalogue->folders.items[i].path))
            km_strings_add(&program->folders, km_slice_of(catalogue->folders.items[i].written));
}
