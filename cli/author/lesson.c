#include "cli/author/lesson.h"

#include "base/memory.h"
#include "cli/policy_source.h"
#include "rules/rule_set.h"

enum { MAX_PROPOSALS = 4096, MAX_KEYS = 7, MAX_SHOWN_PATH = 300 };

static const char *tool_of(const km_lesson *lesson) {
    return lesson->history->tool[0] != '\0' ? lesson->history->tool : NULL;
}

static km_key_path path_to(km_lesson *lesson, const char *tool, const char *key, const char *inner_key) {
    const char **path = km_arena_alloc(&lesson->arena, MAX_KEYS, sizeof *path);
    const char *const keys[] = {"tasks",  lesson->history->task, tool != NULL ? "tools" : NULL, tool, key,
                                inner_key};
    for (size_t i = 0, count = 0; i < KM_COUNT(keys); i++)
        if (keys[i] != NULL)
            path[count++] = keys[i];
    return path;
}

km_key_path km_lesson_path(km_lesson *lesson, const char *key, const char *inner_key) {
    return path_to(lesson, tool_of(lesson), key, inner_key);
}

void km_lesson_find_task(km_lesson *lesson) {
    km_error unused;
    if (km_failed(km_policy_scope(lesson->learner->policy, lesson->history->task, tool_of(lesson),
                                  &lesson->task, &unused)))
        lesson->task = NULL;
}

/* Makes `changed` the learner's draft, if it is a valid policy. */
static KM_RESULT adopt(km_lesson *lesson, km_draft *changed, km_error *err) {
    km_learner *learner = lesson->learner;
    const km_policy *policy = NULL;
    KM_TRY(km_policy_parse_text(learner->arguments, km_buffer_slice(&changed->text), &policy, err));
    km_policy_release(learner->policy);
    learner->policy = policy;
    km_draft former = learner->draft;
    learner->draft = *changed;
    *changed = former;
    km_lesson_find_task(lesson);
    return KM_OK;
}

static KM_RESULT copy_draft(km_lesson *lesson, km_draft *out, km_error *err) {
    const km_draft *draft = &lesson->learner->draft;
    if (!lesson->is_new && !km_draft_has(draft, path_to(lesson, NULL, NULL, NULL)))
        return km_fail(
            err, KM_E_USAGE,
            "cannot add to task %s, which is in a file that %s includes; learn it without --policy, "
            "and copy the rules there",
            lesson->history->task, draft->name);
    out->name = draft->name;
    km_buffer_add(&out->text, km_buffer_slice(&draft->text));
    return KM_OK;
}

/* The error's place is in a text that nobody has seen. */
static void note_invalid(km_lesson *lesson, const char *value, const km_error *why) {
    const char *cause = strstr(why->reason, ": ");
    km_notes_add(&lesson->learner->left_out, "%s: %.*s: %s", lesson->title, (int)strcspn(value, "\n"), value,
                 cause != NULL ? cause + 2 : why->reason);
}

KM_RESULT km_lesson_set(km_lesson *lesson, km_key_path path, km_draft_entry entry, km_error *err) {
    KM_AUTO(km_draft_drop) km_draft changed = {0};
    KM_TRY(copy_draft(lesson, &changed, err));
    KM_TRY(km_draft_set(&changed, path, entry, err));
    if (km_failed(adopt(lesson, &changed, err)))
        note_invalid(lesson, entry.value, err);
    return KM_OK;
}

KM_RESULT km_lesson_append(km_lesson *lesson, const char *key, bool is_inherited, km_proposals proposals,
                           km_error *err) {
    if (proposals.count > MAX_PROPOSALS)
        return km_fail(err, KM_E_USAGE, "%s would need over the limit of %d entries under '%s'",
                       lesson->title, MAX_PROPOSALS, key);
    km_key_path path = path_to(lesson, is_inherited ? NULL : tool_of(lesson), key, NULL);
    /* All at once; after a failure, in ever smaller batches until the cause is alone. */
    for (size_t done = 0, batch = proposals.count; done < proposals.count;) {
        KM_AUTO(km_draft_drop) km_draft changed = {0};
        batch = KM_MIN(batch, proposals.count - done);
        KM_TRY(copy_draft(lesson, &changed, err));
        KM_TRY(km_draft_append(&changed, path, proposals.items + done, batch, err));
        bool is_valid = !km_failed(adopt(lesson, &changed, err));
        if (!is_valid && batch == 1)
            note_invalid(lesson, proposals.items[done].value, err);
        done += is_valid || batch == 1 ? batch : 0;
        batch = is_valid ? batch * 2 : (batch + 1) / 2;
    }
    return KM_OK;
}

void km_lesson_propose(km_lesson *lesson, km_proposals *proposals, km_slice value, unsigned fates) {
    km_draft_entry entry = {km_arena_text(&lesson->arena, value),
                            (fates & KM_FATE_LACKED) != 0     ? "Was denied, as no rule allowed it:"
                            : (fates & KM_FATE_APPROVED) != 0 ? "Needed a person's approval:"
                                                              : NULL};
    KM_APPEND(&lesson->arena, proposals->items, proposals->count, entry);
}

const km_task *km_lesson_parent(const km_lesson *lesson) {
    const km_task *task = NULL;
    km_error unused;
    bool is_found =
        !km_failed(km_policy_task(lesson->learner->policy, lesson->history->task, &task, &unused));
    return is_found && tool_of(lesson) != NULL ? task : NULL;
}

bool km_lesson_inherits_rules(const km_lesson *lesson) {
    const km_rule_set *base = lesson->task->allow->base;
    return base != NULL && base->count > 0;
}

bool km_lesson_uses(const km_lesson *lesson, const char *preset) {
    return km_strings_has(&lesson->task->presets, preset) ||
           (km_lesson_inherits_rules(lesson) && km_strings_has(&km_lesson_parent(lesson)->presets, preset));
}

static char *describe(const km_sighting *seen) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_host host;
    if (seen->name[0] != '\0')
        km_buffer_format(&text, seen->kind == KM_SIGHTING_KEY ? "the key %.128s for " : "%.32s ", seen->name);
    if (km_host_parse(km_slice_of(seen->host), &host))
        km_authority_format(&host, seen->port, &text);
    km_buffer_format(&text, "%.*s", MAX_SHOWN_PATH, seen->path);
    return km_slice_dup(km_buffer_slice(&text));
}

void km_lesson_leave_out(km_lesson *lesson, const km_sighting *seen, const char *why) {
    KM_AUTO(km_free_drop) char *what = describe(seen);
    km_notes_add(&lesson->learner->left_out, "%s: %s: %s", lesson->title, what, why);
}

bool km_lesson_skips(km_lesson *lesson, const km_sighting *seen) {
    if (km_sighting_is_wanted(seen))
        return false;
    KM_AUTO(km_free_drop)
    char *why = km_format("it was %s (%s)", seen->fates != 0 ? "refused" : "never let through", seen->code);
    km_lesson_leave_out(lesson, seen, why);
    return true;
}

KM_RESULT km_lesson_confirm(km_lesson *lesson, const km_sighting *seen, km_decision before, km_decision after,
                            km_error *err) {
    if (seen->is_proposed && after != KM_ALLOW)
        km_lesson_leave_out(lesson, seen, "the rule for it could not be added");
    if (seen->is_proposed && after == KM_ALLOW && km_sighting_caveat(seen) == KM_FATE_LACKED) {
        KM_AUTO(km_free_drop) char *what = describe(seen);
        km_notes_add(&lesson->learner->were_denied, "%s: %s", lesson->title, what);
    }
    if ((seen->fates & KM_FATE_REFUSED) == 0 || before == KM_ALLOW || after != KM_ALLOW)
        return KM_OK;
    KM_AUTO(km_free_drop) char *what = describe(seen);
    return km_fail(err, KM_E_USAGE,
                   "the rules that %s needs would also allow %s, which was refused; choose "
                   "other runs with --run",
                   lesson->title, what);
}
