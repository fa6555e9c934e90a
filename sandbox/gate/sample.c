#include "sandbox/gate/sample.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/gate/forecast.h"

static void assumed_drop(km_assumed_mounts *mounts) {
    km_strings_drop(&mounts->writable);
    km_strings_drop(&mounts->read_only);
}

static void add_place(km_strings *places, const char *path) {
    char *real = realpath(path, NULL);
    if (real != NULL)
        km_strings_adopt(places, real);
}

static km_assumed_mounts assume_mounts(const km_files_scope *files) {
    km_assumed_mounts mounts = {0};
    add_place(&mounts.writable, ".");
    for (size_t i = 0; i < files->write.count; i++)
        add_place(&mounts.writable, files->write.items[i]);
    for (size_t i = 0; i < files->read.count; i++)
        add_place(&mounts.read_only, files->read.items[i]);
    return mounts;
}

/* The path that execvp would give the kernel, which a script gets as an argument. */
static char *spell_out(const km_catalogue *catalogue, km_viewpoint *from, const char *name) {
    if (strchr(name, '/') != NULL)
        return km_strdup(name);
    KM_AUTO(km_found_drop) km_found file = km_catalogue_search(catalogue, from, name, false);
    return file.failure == 0 ? km_found_path(&file) : NULL;
}

KM_RESULT km_exec_sample(const km_command_scope *scope, const km_files_scope *files, const km_strings *argv,
                         km_exec_facts *facts, km_error *err) {
    KM_AUTO(km_fd_drop) int root = open("/", O_PATH | O_CLOEXEC);
    KM_AUTO(km_fd_drop) int folder = open(".", O_PATH | O_CLOEXEC);
    if (root < 0 || folder < 0)
        return km_fail_errno(err, "cannot open the working directory");
    KM_AUTO(assumed_drop) km_assumed_mounts mounts = assume_mounts(files);
    km_viewpoint from = {.root = root, .folder = folder, .judges = true, .assumed = &mounts};
    KM_AUTO(km_catalogue_drop) km_catalogue catalogue = {0};
    KM_TRY(km_catalogue_make(&catalogue, scope, getenv("PATH"), &from, err));

    const char *name = argv->items[0];
    KM_AUTO(km_free_drop) char *path = spell_out(&catalogue, &from, name);
    if (path == NULL)
        return km_fail(err, KM_E_USAGE, "%s is not on PATH", name);
    KM_AUTO(km_forecast_drop) km_forecast forecast = KM_NO_FORECAST;
    int failure = km_forecast_make(&forecast, scope->is_gated ? &catalogue : NULL, &from,
                                   km_catalogue_search(&catalogue, &from, name, false), path, argv);
    if (failure != 0)
        return km_fail(err, KM_E_USAGE, "%s can't be executed: %s", name, strerror(failure));
    *facts = forecast.facts;
    forecast.facts = (km_exec_facts){0};
    return KM_OK;
}
