/* Decides an exec, and puts it on record. */
#include "base/memory.h"
#include "proxy/record.h"
#include "proxy/reports/exec_facts.h"
#include "proxy/reports/report.h"

/* An argument that merely names a script is of interest only if the script is what a rule allows. */
static bool does_script_matter(const km_task *task, const km_exec_facts *facts, const km_verdict *verdict) {
    if (facts->script.path == NULL || facts->is_script_executed)
        return facts->script.path != NULL;
    km_exec_facts bare = *facts;
    bare.script = (km_program){0};
    bare.is_script_fixed = false;
    km_verdict without;
    km_decide_command(task, &bare, &without);
    return without.decision != verdict->decision || strcmp(without.rule, verdict->rule) != 0;
}

static void record(km_run *run, const json_t *report, const km_exec_facts *facts, const km_process *process,
                   const km_verdict *verdict) {
    KM_AUTO(km_free_drop) char *folder = km_json_to_string(json_object_get(report, "folder"));
    uint64_t parent = 0;
    km_run_record_decision(run, "exec", verdict);
    km_process_record(process, run->chain);
    if (km_json_to_count(json_object_get(report, "ppid"), &parent))
        km_record_number(run->chain, "ppid", parent);
    if (does_script_matter(run->task, facts, verdict))
        km_record_text(run->chain, "script", km_slice_of(facts->script.path));
    if (folder != NULL)
        km_record_text(run->chain, "folder", km_slice_of(folder));
    km_record_argv(run->chain, &facts->argv);
    if (json_is_true(json_object_get(report, "unverified")))
        km_record_flag(run->chain, "unverified", true);
    km_run_commit(run, NULL);
}

static const char *name_of(const km_exec_facts *facts) {
    const char *path = facts->is_script_executed ? facts->script.path : facts->program.path;
    return path != NULL ? path : "(unknown)";
}

KM_RESULT km_report_exec(km_run *run, const json_t *report, json_t *reply, km_error *err) {
    KM_AUTO(km_exec_facts_drop) km_exec_facts facts = {0};
    if (!km_exec_facts_read(report, &facts))
        return km_report_malformed(err, "exec");
    if (km_run_is_stopped(run))
        return km_fail(err, KM_E_CAP_REACHED, "the run has been ended");
    km_process process = {.program = facts.program.path};
    km_json_to_count(json_object_get(report, "pid"), &process.pid);
    km_verdict verdict;
    km_decide_command(run->task, &facts, &verdict);
    record(run, report, &facts, &process, &verdict);
    if (verdict.decision != KM_ALLOW)
        km_run_count_denial(run,
                            &(km_denial){.verdict = &verdict, .name = name_of(&facts), .process = &process});
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    json_object_set_new(reply, "decision", json_string(km_decision_name(verdict.decision)));
    json_object_set_new(reply, "reason",
                        km_json_from_bytes(km_mask_apply(run->mask, km_slice_of(verdict.reason), &scratch)));
    return KM_OK;
}
