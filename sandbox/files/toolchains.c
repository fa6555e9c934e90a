#include "sandbox/files/toolchains.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* What is shown of the folder above a `bin`, if it holds `marker`. Naming the parts, rather than taking
 * every subfolder, keeps out settings and caches, where tools leave their tokens. */
static const struct {
    const char *marker, *parts;
} layouts[] = {
    {".", "bin sbin lib lib32 lib64 libexec include share"},
    {"shims", "shims versions version installs plugins pyenv.d rbenv.d nodenv.d"},
    {"pyvenv.cfg", "pyvenv.cfg"},
    {"conda-meta", "conda-meta ssl"},
    {"pkg/tool", "pkg src api go.env VERSION"}, /* Go */
    {"bin/java", "release conf jmods jre"},
    {"bin/nvcc", "nvvm targets"},
    {"Cellar", "Cellar opt"}, /* Homebrew */
};

/* In a home, these hold the data of all programs. */
static const char *const personal_folders[] = {"/.local", "/.local/share", "/.local/state", "/.config",
                                               "/.cache"};
static const char *const rustup_parts[] = {".rustup/toolchains", ".rustup/settings.toml"};

/* Bounds the search through symlinks from one program folder to the next. */
enum { MAX_PROGRAM_FOLDERS = 256 };

static bool has_entry(const char *folder, const char *name) {
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, name);
    return access(path, F_OK) == 0;
}

static bool is_personal(const km_view *view, const char *folder, const char *personal) {
    KM_AUTO(km_free_drop) char *in_home = km_format("%s%s", view->home, personal);
    KM_AUTO(km_free_drop) char *moved_to = realpath(in_home, NULL);
    return km_slice_ends(km_slice_of(folder), km_slice_of(personal)) ||
           (moved_to != NULL && strcmp(folder, moved_to) == 0);
}

static bool is_too_broad(const km_view *view, const char *folder) {
    for (size_t i = 0; i < KM_COUNT(personal_folders); i++)
        if (is_personal(view, folder, personal_folders[i]))
            return true;
    return km_view_holds_home(view, folder) || km_folder_is_shared(folder) ||
           km_path_is_within(folder, "/run");
}

static bool can_show(const km_view *view, const km_trail *trail) {
    return trail->failure == 0 && (S_ISDIR(trail->status.st_mode) || S_ISREG(trail->status.st_mode)) &&
           km_view_planted_link(view, trail) == NULL &&
           (km_view_find(view, trail->end) != NULL || !is_too_broad(view, trail->end));
}

/* A part that is a symlink stays one, and works only if its target shows anyway. */
static void add_part(km_view *view, const char *prefix, km_slice name) {
    KM_AUTO(km_free_drop) char *entry = km_slice_dup(name);
    KM_AUTO(km_free_drop) char *path = km_path_join(prefix, entry);
    if (access(path, F_OK) < 0)
        return;
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(path);
    if (trail.links.count > 0)
        km_view_add_link(view, path);
    else if (can_show(view, &trail))
        km_view_add(view, &trail, KM_BIND_TOOLCHAIN);
}

static void add_rustup(km_view *view) {
    for (size_t i = 0; i < KM_COUNT(rustup_parts); i++) {
        KM_AUTO(km_free_drop) char *path = km_path_join(view->home, rustup_parts[i]);
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(path);
        if (can_show(view, &trail))
            km_view_add(view, &trail, KM_BIND_TOOLCHAIN);
    }
}

static bool is_program_folder(const char *folder) {
    const char *name = km_path_name(folder);
    return strcmp(name, "bin") == 0 || strcmp(name, "sbin") == 0 || strcmp(name, "shims") == 0;
}

static void add_layout(km_view *view, const char *folder) {
    KM_AUTO(km_free_drop) char *prefix = km_path_parent(folder);
    if (has_entry(folder, "rustup"))
        add_rustup(view);
    if (!is_program_folder(folder) || km_view_holds_home(view, prefix) || km_folder_is_shared(prefix) ||
        km_view_find(view, prefix) != NULL)
        return;
    for (size_t i = 0; i < KM_COUNT(layouts); i++) {
        if (!has_entry(prefix, layouts[i].marker))
            continue;
        for (km_slice rest = km_slice_of(layouts[i].parts); rest.len > 0;)
            add_part(view, prefix, km_slice_word(&rest));
    }
}

static void enqueue(km_strings *folders, const char *folder) {
    if (folders->count < MAX_PROGRAM_FOLDERS && !km_strings_has(folders, folder))
        km_strings_add(folders, km_slice_of(folder));
}

/* Installers such as pipx put only a symlink on PATH. Its program shows, with its toolchain if it has one. */
static void add_linked_program(km_view *view, const char *link, km_strings *folders) {
    KM_AUTO(km_trail_drop) km_trail program = km_trail_follow(link);
    if (!can_show(view, &program) || !S_ISREG(program.status.st_mode) || !(program.status.st_mode & S_IXUSR))
        return;
    KM_AUTO(km_free_drop) char *parent = km_path_parent(program.end);
    KM_AUTO(km_trail_drop) km_trail folder = km_trail_follow(parent);
    if (km_view_find(view, parent) == NULL && is_program_folder(parent) && can_show(view, &folder)) {
        km_view_add(view, &folder, KM_BIND_TOOLCHAIN);
        enqueue(folders, parent);
    }
    km_view_add(view, &program, KM_BIND_TOOLCHAIN);
}

static void add_linked_programs(km_view *view, const char *folder, km_strings *folders) {
    /* The distribution's own folders are large, and link only to each other. */
    bool is_distributions = km_path_is_systems(folder) && !km_path_is_within(folder, "/usr/local");
    DIR *listing = is_distributions || km_view_is_writable(view, folder) ? NULL : opendir(folder);
    if (listing == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
            continue;
        KM_AUTO(km_free_drop) char *link = km_path_join(folder, entry->d_name);
        KM_AUTO(km_free_drop) char *target = km_link_read(dirfd(listing), entry->d_name);
        if (target != NULL && strchr(target, '/') != NULL)
            add_linked_program(view, link, folders);
    }
    closedir(listing);
}

/* The entry may lie in another project, where a run could have turned it into a symlink to ~/.ssh. */
static bool is_plausible(const char *entry, const km_trail *trail) {
    return trail->links.count == 0 || is_program_folder(trail->end) ||
           strcmp(km_path_name(entry), km_path_name(trail->end)) == 0;
}

static KM_RESULT refuse_planted(const km_view *view, const km_trail *trail, km_error *err) {
    const char *link = km_view_planted_link(view, trail);
    if (link == NULL || trail->failure != 0 || km_view_find(view, trail->end) != NULL)
        return KM_OK;
    return km_fail(err, KM_E_USAGE,
                   "a folder on PATH leads through the symlink %s, which a sandbox can change, to %s; "
                   "remove the symlink, or put its target on PATH if you trust it",
                   link, trail->end);
}

KM_RESULT km_toolchains_add(km_view *view, const char *search_path, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings entries = {0};
    KM_AUTO(km_strings_drop) km_strings folders = {0};
    KM_AUTO(km_strings_drop) km_strings doubtful = {0};
    for (km_slice rest = km_slice_of(search_path); rest.len > 0;) {
        km_slice entry = km_slice_cut(&rest, ':');
        if (km_slice_starts(entry, KM_SLICE("/")))
            km_strings_add(&entries, entry);
    }
    for (size_t i = 0; i < entries.count; i++) {
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(entries.items[i]);
        if (can_show(view, &trail) && S_ISDIR(trail.status.st_mode) &&
            is_plausible(entries.items[i], &trail)) {
            km_view_add(view, &trail, KM_BIND_TOOLCHAIN);
            enqueue(&folders, trail.end);
        } else if (km_view_planted_link(view, &trail) != NULL) {
            km_strings_add(&doubtful, km_slice_of(entries.items[i]));
        }
    }
    for (size_t i = 0; i < folders.count; i++) {
        if (!km_view_is_writable(view, folders.items[i]))
            add_layout(view, folders.items[i]);
        add_linked_programs(view, folders.items[i], &folders);
    }
    for (size_t i = 0; i < doubtful.count; i++) {
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(doubtful.items[i]);
        KM_TRY(refuse_planted(view, &trail, err));
    }
    return KM_OK;
}
