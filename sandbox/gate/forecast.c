#include "sandbox/gate/forecast.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "sandbox/files/path.h"
#include "sandbox/gate/loader.h"
#include "sandbox/gate/shebang.h"

/* The kernel's limit on scripts whose interpreter is a script. */
enum { MAX_SCRIPTS = 5 };

typedef struct {
    km_forecast *forecast;
    km_exec_facts *facts;
    const km_catalogue *catalogue;
    km_viewpoint *from;
} inquiry;

void km_forecast_refuse(km_forecast *forecast, char *reason) {
    if (forecast->facts.refusal == NULL)
        forecast->facts.refusal = reason;
    else
        free(reason);
}

void km_forecast_drop(km_forecast *forecast) {
    km_exec_facts_drop(&forecast->facts);
    km_found_drop(&forecast->program);
}

static bool is_fixed(const inquiry *self, const km_found *file) {
    return file->is_fixed && !km_found_is_writable(self->from, file);
}

/* A descriptor can hold a file that is in memory, deleted, or outside the sandbox. */
static bool lies_at(const inquiry *self, const km_found *file, const char *path) {
    if (!file->is_through_proc)
        return path[0] == '/';
    KM_AUTO(km_found_drop) km_found there = km_walk(self->from, path);
    return there.failure == 0 && !there.is_through_proc && km_is_same_inode(&there.status, &file->status) &&
           there.status.stx_mnt_id == file->status.stx_mnt_id;
}

static void describe(const inquiry *self, const km_found *file, const char *name, km_program *program) {
    char *path = km_found_path(file);
    program->path = path != NULL ? path : km_strdup("");
    program->is_writable = km_found_is_writable(self->from, file);
    if (self->catalogue == NULL)
        return;
    if (!lies_at(self, file, program->path))
        km_forecast_refuse(
            self->forecast,
            km_format("%.200s is a file in memory or with no path in the sandbox, which no rule can name",
                      program->path));
    km_catalogue_describe(self->catalogue, file, name, program);
}

static bool read_shebang(const km_found *file, km_strings *words, bool *is_readable) {
    char start[KM_SHEBANG_BYTES];
    ssize_t len = km_found_read(file, start, sizeof start);
    *is_readable = len >= 0;
    return len > 0 && km_shebang_read((km_slice){start, (size_t)len}, words);
}

/* The interpreter's words and the script's name take the place of the first argument. */
static void hand_to_interpreter(km_exec_facts *facts, const km_strings *words, const char *name) {
    km_strings argv = {0};
    for (size_t i = 0; i < words->count; i++)
        km_strings_add(&argv, km_slice_of(words->items[i]));
    km_strings_add(&argv, km_slice_of(name));
    for (size_t i = 1; i < facts->argv.count; i++)
        km_strings_add(&argv, km_slice_of(facts->argv.items[i]));
    km_strings_drop(&facts->argv);
    facts->argv = argv;
    facts->script_at += words->count;
}

/* Goes from the named file to the one that the kernel loads. */
static int follow_scripts(const inquiry *self, const char *name) {
    km_exec_facts *facts = self->facts;
    km_found *file = &self->forecast->program;
    bool is_all_fixed = true;
    for (int scripts = 0; scripts <= MAX_SCRIPTS; scripts++) {
        KM_AUTO(km_strings_drop) km_strings words = {0};
        bool is_readable = false;
        int failure = km_found_exec_failure(file);
        if (failure != 0)
            return failure;
        is_all_fixed = is_all_fixed && is_fixed(self, file);
        if (!read_shebang(file, &words, &is_readable)) {
            facts->is_script_fixed = scripts > 0 && is_all_fixed;
            if (!is_readable && self->catalogue != NULL)
                km_forecast_refuse(
                    self->forecast,
                    km_strdup("the file can't be read, so what it would run can't be checked"));
            return 0;
        }
        if (scripts == 0)
            describe(self, file, name, &facts->script);
        facts->is_script_executed = true;
        hand_to_interpreter(facts, &words, scripts == 0 ? name : facts->argv.items[0]);
        km_found_drop(file);
        *file = km_walk(self->from, words.items[0]);
    }
    return ELOOP;
}

/* Whether the arguments before the script are just the command that its first line asks for. */
static bool is_asked_for(const inquiry *self, const km_strings *command, size_t script_at) {
    char *const *argv = self->facts->argv.items;
    if (command->count != script_at || strcmp(km_path_name(command->items[0]), km_path_name(argv[0])) != 0)
        return false;
    for (size_t i = 1; i < script_at; i++)
        if (strcmp(command->items[i], argv[i]) != 0)
            return false;
    KM_AUTO(km_found_drop)
    km_found interpreter = km_catalogue_search(self->catalogue, self->from, command->items[0], true);
    return interpreter.failure == 0 && km_is_same_inode(&interpreter.status, &self->forecast->program.status);
}

/* `node /usr/bin/npm test` is what `npm test` turns into by way of env, so it is also read as that. */
static void find_script_in_arguments(const inquiry *self) {
    km_exec_facts *facts = self->facts;
    size_t at = 1;
    while (at < facts->argv.count && facts->argv.items[at][0] == '-')
        at++;
    if (at == facts->argv.count)
        return;
    KM_AUTO(km_found_drop) km_found script = km_walk(self->from, facts->argv.items[at]);
    KM_AUTO(km_strings_drop) km_strings words = {0};
    KM_AUTO(km_strings_drop) km_strings through_env = {0};
    bool is_readable = false;
    if (km_found_exec_failure(&script) != 0 || !is_fixed(self, &script) ||
        !read_shebang(&script, &words, &is_readable) ||
        !is_asked_for(self, km_shebang_through_env(&words, &through_env) ? &through_env : &words, at))
        return;
    describe(self, &script, facts->argv.items[at], &facts->script);
    facts->script_at = at;
    facts->is_script_fixed = true;
}

/* An option is never taken for a path, or any would pass from within the folder. */
static void place_arguments(const inquiry *self) {
    const km_named_folders *folders = &self->catalogue->argument_folders;
    km_exec_facts *facts = self->facts;
    if (folders->count == 0)
        return;
    facts->under = km_resize(NULL, folders->count, sizeof *facts->under);
    for (size_t i = 0; i < folders->count; i++)
        facts->under[facts->under_count++] = (km_arguments_under){
            km_strdup(folders->items[i].written), km_resize(NULL, facts->argv.count, sizeof(size_t)), 0};
    for (size_t at = 1; at < facts->argv.count; at++) {
        if (facts->argv.items[at][0] == '-')
            continue;
        KM_AUTO(km_found_drop) km_found found = km_walk(self->from, facts->argv.items[at]);
        KM_AUTO(km_free_drop) char *path = found.is_through_proc ? NULL : km_found_path(&found);
        for (size_t i = 0; path != NULL && i < folders->count; i++)
            if (km_path_is_within(path, folders->items[i].path))
                facts->under[i].indexes[facts->under[i].count++] = at;
    }
}

int km_forecast_make(km_forecast *forecast, const km_catalogue *catalogue, km_viewpoint *from, km_found file,
                     const char *name, const km_strings *argv) {
    *forecast = (km_forecast){.program = file};
    km_exec_facts *facts = &forecast->facts;
    inquiry self = {forecast, facts, catalogue, from};
    for (size_t i = 0; i < KM_MAX(argv->count, 1); i++) /* the kernel supplies a first argument */
        km_strings_add(&facts->argv, km_slice_of(i < argv->count ? argv->items[i] : ""));
    int failure = follow_scripts(&self, name);
    if (failure != 0)
        return failure;
    describe(&self, &forecast->program, facts->argv.items[0], &facts->program);
    if (catalogue == NULL)
        return 0;
    if (km_loader_is_at(facts->program.path))
        km_forecast_refuse(
            forecast,
            km_format(
                "%.200s is the loader or a library, which could run any program; execute the program itself",
                facts->program.path));
    if (!facts->is_script_executed)
        find_script_in_arguments(&self);
    place_arguments(&self);
    return 0;
}
