#include "rules/unlaunched.h"

#include "base/buffer.h"
#include "base/project_home.h"

typedef struct {
    const km_task *task;
    km_buffer refused; /* their keys in the policy */
    km_skipped_controls skipped;
    bool has_firm; /* one that `best_effort` doesn't cover */
} survey;

static void list(survey *found, const char *group, const char *name) {
    km_buffer_format(&found->refused, "%s%s%s", km_buffer_len(&found->refused) > 0 ? ", " : "", group, name);
}

static void refuse(survey *found, const char *group, const char *name) {
    list(found, group, name);
    found->has_firm = true;
}

static void skip_or_refuse(survey *found, const char *group, const char *name, uint64_t limit) {
    if (found->task->caps.is_best_effort)
        found->skipped.items[found->skipped.count++] = (km_skipped_control){name, limit};
    else
        list(found, group, name);
}

static void survey_scope(survey *found) {
    const km_task *task = found->task;
    const km_files_scope *files = &task->files;
    if (task->commands.is_gated)
        refuse(found, "", "commands");
    /* A home for each project holds nothing back, and a workload that is not launched has its own. */
    bool has_home = files->home != NULL && !km_is_project_home(files->home);
    if (files->read.count + files->write.count + files->hide.count > 0 || has_home)
        refuse(found, "", "files");
    if (task->isolation != KM_ISOLATION_NAMESPACES)
        refuse(found, "isolation: ", km_isolation_name(task->isolation));
    for (km_cap cap = 0; cap <= KM_CAP_DISK; cap++)
        if (task->caps.is_named[cap])
            skip_or_refuse(found, "caps.", km_cap_name(cap), task->caps.values[cap]);
}

static bool is_seen_by_proxy(km_signal signal) {
    return signal == KM_SIGNAL_DENIED_REQUESTS || signal == KM_SIGNAL_TRIPWIRE || signal == KM_SIGNAL_UPLOAD;
}

static void survey_monitor(survey *found) {
    bool freezes = false;
    for (km_signal signal = 0; signal < KM_SIGNAL_COUNT; signal++) {
        const km_threshold *threshold = &found->task->monitor[signal];
        if (!threshold->is_named)
            continue;
        if (is_seen_by_proxy(signal))
            freezes |= threshold->action == KM_ACTION_FREEZE;
        else if (signal >= KM_SIGNAL_CPU)
            skip_or_refuse(found, "monitor.", km_signal_name(signal), 0);
        else
            refuse(found, "monitor.", km_signal_name(signal));
    }
    if (freezes)
        skip_or_refuse(found, "the monitor's action ", km_action_name(KM_ACTION_FREEZE), 0);
}

KM_RESULT km_task_check_unlaunched(const km_task *task, const char *way, km_skipped_controls *skipped,
                                   km_error *err) {
    survey found = {.task = task};
    survey_scope(&found);
    survey_monitor(&found);
    KM_AUTO(km_buffer_drop) km_buffer refused = found.refused;
    if (km_buffer_len(&refused) > 0)
        return km_fail(err, KM_E_USAGE, "%s has controls that %s can't apply: %s. Use 'keymoat run'%s",
                       task->title, way, km_buffer_text(&refused),
                       found.has_firm ? ", or a task without them" : ", or set caps.best_effort");
    if (skipped != NULL)
        *skipped = found.skipped;
    return KM_OK;
}
