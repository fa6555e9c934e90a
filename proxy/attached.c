#include "proxy/attached.h"

#include "base/memory.h"
#include "proxy/record.h"
#include "rules/unlaunched.h"

static KM_RESULT check(const km_run *run, const km_task *task, km_skipped_controls *skipped, km_error *err) {
    const km_files_scope *wished = &run->wishes.files;
    km_task whole = *task;
    whole.caps = km_wishes_lower(&run->wishes, &task->caps);
    if (wished->read.count + wished->write.count + wished->hide.count > 0 || wished->home != NULL)
        whole.files = *wished;
    return km_task_check_unlaunched(&whole, "attach", skipped, err);
}

KM_RESULT km_attached_check(const km_run *run, const km_task *task, km_error *err) {
    return check(run, task, NULL, err);
}

void km_attached_record_skipped(km_run *run) {
    km_skipped_controls skipped = {0};
    km_error unused;
    if (km_failed(check(run, run->task, &skipped, &unused)))
        return;
    for (size_t i = 0; i < skipped.count; i++) {
        const km_skipped_control *control = &skipped.items[i];
        km_run_record_cap(run, control->name, control->limit, "skip", KM_SKIPPED_REASON);
        KM_AUTO(km_free_drop) char *notice = km_format("going without %s: " KM_SKIPPED_REASON, control->name);
        km_run_notice(run, notice);
    }
}
