/* The `commands` that a task lacks. */
#include <stdlib.h>

#include "audit/format.h"
#include "base/memory.h"
#include "cli/author/lesson.h"
#include "cli/author/path_shape.h"
#include "cli/author/programs.h"
#include "cli/author/yaml_text.h"
#include "sandbox/files/path.h"
#include "sandbox/gate/loader.h"

typedef struct {
    const char *name; /* or a folder, as it is to be written */
    bool is_folder;
    unsigned fates;
} entry;

typedef struct {
    km_lesson *lesson;
    km_programs programs;
    km_strings refused;
    entry *entries;
    size_t count;
} survey;

/* The kernel's paths are like this. Others were cut, escaped or given by the sandbox. */
static bool is_plain_path(const char *path) {
    static const char *const flaws[] = {"//", "/./", "/../", "\\x", KM_CUT_MARK, " (deleted)"};
    for (size_t i = 0; i < KM_COUNT(flaws); i++)
        if (strstr(path, flaws[i]) != NULL)
            return false;
    return path[0] == '/';
}

/* Up to the first folder whose name may differ the next time, as any in /tmp may. */
static char *lasting_folder(const km_sighting *seen) {
    static const char *const scratch_folders[] = {"/tmp", "/var/tmp", "/dev/shm"};
    bool is_in_project = seen->project[0] == '/' && km_path_is_within(seen->path, seen->project);
    for (size_t i = 0; !is_in_project && i < KM_COUNT(scratch_folders); i++)
        if (km_path_is_within(seen->path, scratch_folders[i]))
            return km_strdup(scratch_folders[i]);
    char *folder = km_path_parent(seen->path);
    char *slash = is_in_project ? folder + KM_MIN(strlen(seen->project), strlen(folder)) : NULL;
    while (slash != NULL && slash[0] == '/' && (slash = strchr(slash + 1, '/')) != NULL)
        if (km_shape_varies((km_slice){slash + 1, strcspn(slash + 1, "/")}))
            slash[0] = '\0';
    return folder;
}

/* From the project, so that the policy suits another copy of it. */
static const char *as_written(km_arena *arena, const km_sighting *seen, const char *folder) {
    if (seen->project[0] != '/' || !km_path_is_within(folder, seen->project))
        return km_arena_text(arena, km_slice_of(folder));
    const char *rest = folder + strlen(seen->project);
    rest += rest[0] == '/';
    return rest[0] == '\0' ? "."
                           : km_arena_format(arena, "%s%s", strchr("~$", rest[0]) != NULL ? "./" : "", rest);
}

static const char *add_folder(survey *found, km_sighting *seen) {
    km_lesson *lesson = found->lesson;
    KM_AUTO(km_free_drop) char *folder = lasting_folder(seen);
    if (strcmp(folder, "/") == 0)
        return "a rule for its folder would allow every program";
    for (size_t i = 0; i < found->refused.count; i++)
        if (km_path_is_within(found->refused.items[i], folder))
            return "a rule for its folder would allow a program that was refused";
    entry next = {as_written(&lesson->arena, seen, folder), true, km_sighting_take(seen)};
    KM_APPEND(&lesson->arena, found->entries, found->count, next);
    return NULL;
}

/* Returns why it is left out, if that is worth saying. */
static const char *add_program(survey *found, km_sighting *seen) {
    km_lesson *lesson = found->lesson;
    bool is_named = false;
    km_verdict verdict = km_program_decide(&found->programs, lesson->task, seen, &is_named);
    if (verdict.decision == KM_ALLOW || verdict.rule[0] != '\0' || km_lesson_skips(lesson, seen))
        return NULL;
    if (is_named)
        return seen->fates == (KM_FATE_ALLOWED | KM_FATE_RULED)
                   ? NULL
                   : "the policy limits its arguments, which only you can widen";
    if (!is_plain_path(seen->path) || km_loader_is_at(seen->path))
        return "no rule can name it";
    if (km_strings_has(&found->refused, seen->path))
        return "it was refused in another run";
    if (km_program_is_writable(lesson->task, seen))
        return add_folder(found, seen);
    entry next = {km_program_name(&found->programs, seen), false, km_sighting_take(seen)};
    KM_APPEND(&lesson->arena, found->entries, found->count, next);
    return NULL;
}

/* Names, then paths, then folders; and of two that are the same, first the one that needs no comment. */
static int compare_entries(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    int by_kind = (a->is_folder * 2 + (a->name[0] == '/')) - (b->is_folder * 2 + (b->name[0] == '/'));
    int by_name = by_kind != 0 ? by_kind : strcmp(a->name, b->name);
    return by_name != 0 ? by_name : (int)a->fates - (int)b->fates;
}

/* `last` is the one that was proposed before it. */
static bool is_needless(const entry *next, const entry *last, bool has_project) {
    if (last != NULL && last->is_folder == next->is_folder &&
        (next->is_folder ? km_path_is_within(next->name, last->name) : strcmp(next->name, last->name) == 0))
        return true;
    return has_project && next->is_folder && next->name[0] != '/' && strcmp(next->name, ".") != 0;
}

static km_proposals propose_entries(survey *found) {
    km_proposals proposals = {0};
    bool has_project = false;
    for (size_t i = 0; i < found->count; i++)
        has_project |= strcmp(found->entries[i].name, ".") == 0;
    if (found->count > 1)
        qsort(found->entries, found->count, sizeof(entry), compare_entries);
    const entry *last = NULL;
    for (size_t i = 0; i < found->count; i++) {
        if (is_needless(&found->entries[i], last, has_project))
            continue;
        last = &found->entries[i];
        KM_AUTO(km_buffer_drop) km_buffer value = {0};
        km_buffer_add_text(&value, last->is_folder ? "{run: {under: " : "");
        km_yaml_add_scalar(&value, km_slice_of(last->name));
        km_buffer_add_text(&value, last->is_folder ? "}}" : "");
        km_lesson_propose(found->lesson, &proposals, km_buffer_slice(&value), last->fates);
    }
    return proposals;
}

static bool is_inherited(const km_lesson *lesson) {
    const km_task *parent = km_lesson_parent(lesson);
    return parent != NULL && parent->command_rule_count > 0 &&
           parent->command_rules == lesson->task->command_rules;
}

static KM_RESULT add_commands(survey *found, km_sighting **programs, size_t count, km_error *err) {
    km_lesson *lesson = found->lesson;
    KM_AUTO(km_policy_drop) const km_policy *former = km_policy_retain(lesson->learner->policy);
    const km_task *before = lesson->task;
    for (size_t i = 0; i < count; i++)
        if ((programs[i]->fates & KM_FATE_REFUSED) != 0)
            km_arena_add_string(&lesson->arena, &found->refused, programs[i]->path);
    for (size_t i = 0; i < count; i++) {
        const char *why = add_program(found, programs[i]);
        if (why != NULL)
            km_lesson_leave_out(lesson, programs[i], why);
    }
    KM_TRY(km_lesson_append(lesson, "commands", is_inherited(lesson), propose_entries(found), err));
    bool is_named = false;
    for (size_t i = 0; i < count; i++)
        KM_TRY(km_lesson_confirm(
            lesson, programs[i], km_program_decide(&found->programs, before, programs[i], &is_named).decision,
            km_program_decide(&found->programs, lesson->task, programs[i], &is_named).decision, err));
    return KM_OK;
}

/* A task that the policy has, and that has no `commands`, lacks none. */
KM_RESULT km_learn_commands(km_lesson *lesson, km_error *err) {
    const km_history *history = lesson->history;
    size_t first = history->count;
    while (first > 0 && history->sightings[first - 1]->kind == KM_SIGHTING_PROGRAM)
        first--;
    if (first == history->count)
        return KM_OK;
    if (lesson->is_new && !history->has_outside_runs && !history->has_gvisor_runs)
        KM_TRY(km_lesson_set(lesson, km_lesson_path(lesson, "commands", NULL), (km_draft_entry){"[]", NULL},
                             err));
    survey found = {.lesson = lesson, .programs = {.arena = &lesson->arena}};
    return lesson->task->commands.is_gated
               ? add_commands(&found, history->sightings + first, history->count - first, err)
               : KM_OK;
}
