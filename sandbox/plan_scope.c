#include "sandbox/plan_scope.h"

#include <stdlib.h>

#include "base/home.h"
#include "base/memory.h"

static bool read_list(const json_t *object, const char *name, km_strings *out) {
    return km_json_to_strings(json_object_get(object, name), out);
}

static bool read_caps(const json_t *named, km_caps *caps) {
    size_t known = 0;
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++) {
        const json_t *value = json_object_get(named, km_cap_name(cap));
        caps->is_named[cap] = json_is_integer(value) && json_integer_value(value) >= 0;
        caps->values[cap] = (uint64_t)json_integer_value(value);
        known += caps->is_named[cap];
    }
    return known == json_object_size(named);
}

static bool read_files(const json_t *files, km_files_scope *out) {
    const json_t *home = json_object_get(files, "home");
    out->home = km_json_to_string(home);
    return (home == NULL || out->home != NULL) && read_list(files, "read", &out->read) &&
           read_list(files, "write", &out->write) && read_list(files, "hide", &out->hide) &&
           read_list(files, "seed", &out->seed) && out->seed.count % 2 == 0;
}

static bool read_commands(const json_t *commands, km_command_scope *out) {
    out->is_gated = commands != NULL;
    return read_list(commands, "names", &out->names) && read_list(commands, "folders", &out->folders) &&
           read_list(commands, "open_folders", &out->open_folders) &&
           read_list(commands, "argument_folders", &out->argument_folders);
}

static bool read_monitor(const json_t *reply, km_plan *plan) {
    KM_AUTO(km_strings_drop) km_strings signals = {0};
    if (!read_list(reply, "watch", &signals))
        return false;
    size_t known = 0;
    for (km_signal signal = 0; signal < KM_SIGNAL_COUNT; signal++) {
        plan->watches[signal] = km_strings_has(&signals, km_signal_name(signal));
        known += plan->watches[signal];
    }
    plan->may_freeze = json_is_true(json_object_get(reply, "may_freeze"));
    return known == signals.count;
}

static bool read_isolation(const json_t *value, km_isolation *out) {
    const char *name = value != NULL ? json_string_value(value) : "namespaces";
    *out = name != NULL && strcmp(name, "gvisor") == 0 ? KM_ISOLATION_GVISOR : KM_ISOLATION_NAMESPACES;
    return name != NULL && (*out == KM_ISOLATION_GVISOR || strcmp(name, "namespaces") == 0);
}

bool km_plan_read_scope(const json_t *reply, km_plan *plan) {
    plan->caps.is_best_effort = json_is_true(json_object_get(reply, "best_effort"));
    return read_caps(json_object_get(reply, "caps"), &plan->caps) &&
           read_files(json_object_get(reply, "files"), &plan->files) &&
           read_commands(json_object_get(reply, "commands"), &plan->commands) && read_monitor(reply, plan) &&
           read_isolation(json_object_get(reply, "isolation"), &plan->isolation);
}

static KM_RESULT require_home(const km_strings *paths, const char *home, km_error *err) {
    for (size_t i = 0; home == NULL && i < paths->count; i++)
        if (paths->items[i][0] == '~')
            return km_fail(err, KM_E_USAGE, "the task names the path %s, but the user has no home; set HOME",
                           paths->items[i]);
    return KM_OK;
}

KM_RESULT km_plan_settle_home(km_plan *plan, const char *home, km_error *err) {
    km_files_scope *files = &plan->files;
    const km_strings lists[] = {files->read, files->write, files->hide, {&files->home, files->home != NULL}};
    for (const km_strings *paths = lists; paths < lists + KM_COUNT(lists); paths++) {
        KM_TRY(require_home(paths, home, err));
        for (size_t i = 0; i < paths->count; i++) {
            KM_AUTO(km_free_drop) char *written = paths->items[i];
            paths->items[i] = km_home_expand(home, written);
        }
    }
    plan->commands.home = home != NULL ? km_strdup(home) : NULL;
    KM_TRY(require_home(&plan->commands.names, home, err));
    KM_TRY(require_home(&plan->commands.folders, home, err));
    return require_home(&plan->commands.argument_folders, home, err);
}

void km_plan_drop_scope(km_plan *plan) {
    km_strings_drop(&plan->files.read);
    km_strings_drop(&plan->files.write);
    km_strings_drop(&plan->files.hide);
    km_strings_drop(&plan->files.seed);
    free(plan->files.home);
    free(plan->commands.home);
    km_strings_drop(&plan->commands.names);
    km_strings_drop(&plan->commands.folders);
    km_strings_drop(&plan->commands.open_folders);
    km_strings_drop(&plan->commands.argument_folders);
}
