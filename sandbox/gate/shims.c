#include "sandbox/gate/shims.h"

#include <glob.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/path.h"

static void add_literally(km_buffer *pattern, const char *text) {
    for (; *text != '\0'; text++) {
        km_buffer_add_byte(pattern, '\\');
        km_buffer_add_byte(pattern, *text);
    }
}

/* Toolchains have the same paths inside as on the host. */
static void add_matches(const char *top, const char *layout, const char *name, km_strings *out) {
    KM_AUTO(km_buffer_drop) km_buffer pattern = {0};
    for (km_slice rest = km_slice_of(top + 1); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *folder = km_slice_dup(km_slice_cut(&rest, '/'));
        km_buffer_add_byte(&pattern, '/');
        add_literally(&pattern, folder);
    }
    km_buffer_format(&pattern, "/%s/bin/", layout);
    add_literally(&pattern, name);
    glob_t matches = {0};
    if (glob(km_buffer_text(&pattern), 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc; i++)
            km_strings_add(out, km_slice_of(matches.gl_pathv[i]));
    globfree(&matches);
}

km_shim_kind km_shim_targets(const char *path, const char *name, km_strings *out) {
    KM_AUTO(km_free_drop) char *folder = km_path_parent(path);
    KM_AUTO(km_free_drop) char *prefix = km_path_parent(folder);
    if (strcmp(km_path_name(folder), "shims") == 0) {
        add_matches(prefix, "versions/*", name, out);
        add_matches(prefix, "installs/*/*", name, out);
        return KM_SHIM_SCRIPT;
    }
    KM_AUTO(km_free_drop) char *rustup = km_path_join(folder, "rustup");
    if (strcmp(km_path_name(prefix), ".cargo") != 0 || access(rustup, F_OK) < 0)
        return KM_SHIM_NONE;
    KM_AUTO(km_free_drop) char *home = km_path_parent(prefix);
    add_matches(home, ".rustup/toolchains/*", name, out);
    return KM_SHIM_DIRECT;
}
