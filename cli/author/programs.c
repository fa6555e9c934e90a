#include "cli/author/programs.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "rules/command.h"
#include "sandbox/files/path.h"

static bool is_in_project(const km_sighting *seen, const char *path) {
    return seen->project[0] == '/' && km_path_is_within(path, seen->project);
}

/* The run may have had its project locked, which this task needn't. */
bool km_program_is_writable(const km_task *task, const km_sighting *seen) {
    return seen->is_writable || (task->files.read.count == 0 && is_in_project(seen, seen->path));
}

/* A log may come from another machine, or name what has since been removed. */
static const char *real_path(km_programs *programs, const char *folder, const char *written) {
    while (km_slice_starts(km_slice_of(written), KM_SLICE("./")))
        written += strlen("./");
    KM_AUTO(km_free_drop)
    char *path = strcmp(written, ".") == 0 ? km_strdup(folder) : km_path_join(folder, written);
    const char *known = km_index_get(&programs->real_paths, km_slice_of(path));
    if (known != NULL)
        return known;
    KM_AUTO(km_free_drop) char *real = realpath(path, NULL);
    known = km_arena_text(programs->arena, km_slice_of(real != NULL ? real : path));
    km_index_put(&programs->real_paths, programs->arena,
                 km_slice_of(km_arena_text(programs->arena, km_slice_of(path))), known);
    return known;
}

/* As the gate does, it passes over what the sandbox could change. */
static bool is_found_as(km_programs *programs, const km_sighting *seen, const char *name) {
    const char *search_path = getenv("PATH");
    if (strchr(name, '/') != NULL)
        return strcmp(name, seen->path) == 0 ||
               strcmp(real_path(programs, seen->project, name), seen->path) == 0;
    for (km_slice rest = km_slice_of(search_path != NULL && name[0] != '\0' ? search_path : "");
         rest.len > 0;) {
        KM_AUTO(km_free_drop) char *folder = km_slice_dup(km_slice_cut(&rest, ':'));
        if (folder[0] != '/' || is_in_project(seen, folder))
            continue;
        const char *found = real_path(programs, folder, name);
        if (access(found, X_OK) == 0)
            return strcmp(found, seen->path) == 0;
    }
    return false;
}

const char *km_program_name(km_programs *programs, const km_sighting *seen) {
    const char *const names[] = {seen->called[0], seen->called[1], km_path_name(seen->path)};
    for (size_t i = 0; i < KM_COUNT(names); i++)
        if (is_found_as(programs, seen, names[i]))
            return names[i];
    return seen->path;
}

km_verdict km_program_decide(km_programs *programs, const km_task *task, const km_sighting *seen,
                             bool *is_named) {
    const km_command_scope *scope = &task->commands;
    KM_AUTO(km_exec_facts_drop) km_exec_facts facts = {0};
    km_program *program = &facts.program;
    program->path = km_strdup(seen->path);
    program->is_writable = km_program_is_writable(task, seen);
    km_strings_add(&facts.argv, km_slice_of(seen->path));
    for (size_t i = 0; !program->is_writable && i < scope->names.count; i++)
        if (is_found_as(programs, seen, scope->names.items[i]))
            km_strings_add(&program->names, km_slice_of(scope->names.items[i]));
    for (size_t i = 0; i < scope->folders.count; i++)
        if (km_path_is_within(seen->path, real_path(programs, seen->project, scope->folders.items[i])))
            km_strings_add(&program->folders, km_slice_of(scope->folders.items[i]));
    *is_named = program->names.count + program->folders.count > 0;
    km_verdict verdict;
    km_decide_command(task, &facts, &verdict);
    return verdict;
}
