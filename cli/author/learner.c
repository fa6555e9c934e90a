/* Takes each task and tool of the evidence through the steps of a lesson. */
#include "cli/author/lesson.h"
#include "cli/policy_source.h"

/* A task with tools runs only as one of them, so neither kind can be made into the other. */
static const char *misfit(km_lesson *lesson, bool has_tool_runs) {
    const km_learner *learner = lesson->learner;
    const km_task *task = NULL;
    km_error unused;
    bool is_tool = lesson->history->tool[0] != '\0';
    bool is_written = km_draft_has(&learner->draft, KM_KEYS("tasks", lesson->history->task));
    if (km_failed(km_policy_task(learner->policy, lesson->history->task, &task, &unused)))
        task = NULL;
    /* A policy with no task has the default one all the same. */
    if (!is_written && task != NULL && learner->policy->files.count == 0)
        task = NULL;
    lesson->is_new = task == NULL || lesson->task == NULL;
    if (is_written && task == NULL)
        return "it is a template in the policy";
    if (!is_tool && (task != NULL ? task->has_tools : has_tool_runs))
        return "the task has tools, so it can't run without one";
    if (is_tool && task != NULL && !task->has_tools)
        return "the task has no tools in the policy, and with one it could no longer run by itself";
    return NULL;
}

static KM_RESULT teach(km_lesson *lesson, bool has_tool_runs, km_error *err) {
    static km_status (*const steps[])(km_lesson *, km_error *) = {
        km_learn_presets, km_learn_secrets, km_learn_rules, km_learn_commands, km_learn_caps};
    km_lesson_find_task(lesson);
    const char *why = misfit(lesson, has_tool_runs);
    if (why != NULL) {
        km_notes_add(&lesson->learner->left_out, "%s: %s", lesson->title, why);
        return KM_OK;
    }
    if (lesson->is_new)
        KM_TRY(
            km_lesson_set(lesson, km_lesson_path(lesson, "allow", NULL), (km_draft_entry){"[]", NULL}, err));
    for (size_t i = 0; lesson->task != NULL && i < KM_COUNT(steps); i++)
        KM_TRY(steps[i](lesson, err));
    return KM_OK;
}

KM_RESULT km_learn(km_learner *learner, km_error *err) {
    const km_evidence *evidence = learner->evidence;
    KM_TRY(km_policy_parse_text(learner->arguments, km_buffer_slice(&learner->draft.text), &learner->policy,
                                err));
    for (size_t i = 0; i < evidence->count; i++) {
        const km_history *history = evidence->histories[i];
        km_lesson lesson = {.learner = learner, .history = history};
        lesson.title = history->tool[0] != '\0'
                           ? km_arena_format(&lesson.arena, "task %s (tool %s)", history->task, history->tool)
                           : km_arena_format(&lesson.arena, "task %s", history->task);
        km_status status = teach(
            &lesson, i + 1 < evidence->count && strcmp(evidence->histories[i + 1]->task, history->task) == 0,
            err);
        km_arena_drop(&lesson.arena);
        KM_TRY(status);
    }
    return KM_OK;
}

void km_learner_drop(km_learner *learner) {
    km_draft_drop(&learner->draft);
    km_policy_drop(&learner->policy);
    km_notes_drop(&learner->left_out);
    km_notes_drop(&learner->were_denied);
}
