#include "proxy/reports/exec.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/record.h"
#include "proxy/reports/exec_facts.h"
#include "proxy/reports/report.h"

#define MAX_SHOWN_BYTES KM_KIB(128)

struct km_exec_case {
    km_run *run;
    km_exec_facts facts;
    km_process process; /* it borrows from the facts */
    char *folder;
    const char *script; /* NULL unless it is of interest */
    bool is_unverified;
    km_verdict verdict;
    km_approval approval;
};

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

static void record_script(const km_exec_facts *facts, km_chain *chain) {
    km_record_text(chain, "script", km_slice_of(facts->script.path));
    if (facts->script.is_writable)
        km_record_flag(chain, "script_writable", true);
    if (facts->is_script_fixed)
        km_record_flag(chain, "script_fixed", true);
}

static void record(const km_exec_case *exec, const json_t *report) {
    km_chain *chain = exec->run->chain;
    uint64_t parent = 0;
    km_run_record_decision(exec->run, "exec", &exec->verdict);
    km_approval_add_to_record(&exec->approval, chain);
    km_process_record(&exec->process, chain);
    if (km_json_to_count(json_object_get(report, "ppid"), &parent))
        km_record_number(chain, "ppid", parent);
    if (exec->facts.program.is_writable)
        km_record_flag(chain, "writable", true);
    if (exec->script != NULL)
        record_script(&exec->facts, chain);
    if (exec->folder != NULL)
        km_record_text(chain, "folder", km_slice_of(exec->folder));
    km_record_argv(chain, &exec->facts.argv);
    if (exec->is_unverified)
        km_record_flag(chain, "unverified", true);
    km_run_commit(exec->run, NULL);
}

static void count_denial(const km_exec_case *exec) {
    const km_exec_facts *facts = &exec->facts;
    const char *path = facts->is_script_executed ? facts->script.path : facts->program.path;
    km_run_count_denial(exec->run, &(km_denial){.verdict = &exec->verdict,
                                                .name = path != NULL ? path : "(unknown)",
                                                .process = &exec->process});
}

static void decide_again(km_approval *approval, km_verdict *out) {
    const km_exec_case *exec = KM_OWNER(approval, km_exec_case, approval);
    km_decide_command(exec->run->task, &exec->facts, out);
}

static size_t shown_bytes(const km_exec_case *exec) {
    const char *const paths[] = {exec->facts.program.path, exec->script, exec->folder};
    size_t bytes = 0;
    for (size_t i = 0; i < KM_COUNT(paths); i++)
        bytes += paths[i] != NULL ? strlen(paths[i]) : 0;
    for (size_t i = 0; i < exec->facts.argv.count; i++)
        bytes += strlen(exec->facts.argv.items[i]) + 1;
    return bytes;
}

static void seek_approval(km_exec_case *exec, km_receipt *receipt) {
    if (exec->is_unverified || shown_bytes(exec) > MAX_SHOWN_BYTES) {
        km_verdict_deny(&exec->verdict, KM_E_APPROVAL_NEEDED, "the command needs approval, but %s",
                        exec->is_unverified ? "this run's execs are not traced, so none would bind"
                                            : "is over the limit of 128 KiB for what is shown");
        return;
    }
    KM_AUTO(km_matter_drop)
    km_matter matter = km_matter_of_exec(exec->run, &exec->facts, exec->script, exec->folder);
    km_asker asker = {.run = exec->run,
                      .verdict = &exec->verdict,
                      .receipt = receipt,
                      .process = &exec->process,
                      .decide = decide_again};
    km_approval_seek(&exec->approval, &asker, &matter);
}

static KM_RESULT read_case(km_exec_case *exec, const json_t *report, km_error *err) {
    if (!km_exec_facts_read(report, &exec->facts))
        return km_report_malformed(err, "exec");
    if (km_run_is_stopped(exec->run))
        return km_fail(err, KM_E_CAP_REACHED, "the run has been ended");
    exec->process.program = exec->facts.program.path;
    km_json_to_count(json_object_get(report, "pid"), &exec->process.pid);
    exec->folder = km_json_to_string(json_object_get(report, "folder"));
    exec->is_unverified = json_is_true(json_object_get(report, "unverified"));
    return KM_OK;
}

KM_RESULT km_exec_case_open(km_run *run, const json_t *report, km_receipt *receipt, km_exec_case **out,
                            km_error *err) {
    km_exec_case *exec = *out = KM_NEW(km_exec_case);
    exec->run = run;
    KM_TRY(read_case(exec, report, err));
    km_decide_command(run->task, &exec->facts, &exec->verdict);
    if (does_script_matter(run->task, &exec->facts, &exec->verdict))
        exec->script = exec->facts.script.path;
    if (exec->verdict.decision == KM_ESCALATE)
        seek_approval(exec, receipt);
    record(exec, report);
    if (exec->verdict.decision == KM_DENY)
        count_denial(exec);
    return KM_OK;
}

const char *km_exec_case_awaits(const km_exec_case *exec) {
    return exec->verdict.decision == KM_ESCALATE ? exec->approval.id : NULL;
}

/* A freeze can keep an approved exec waiting until after a reload. */
static void heed_reload(km_exec_case *exec) {
    km_verdict fresh;
    decide_again(&exec->approval, &fresh);
    if (km_approval_survives(&exec->approval, &fresh) || km_run_is_stopped(exec->run))
        return;
    exec->verdict = fresh;
    record(exec, NULL);
    count_denial(exec);
}

void km_exec_case_answer(km_exec_case *exec, json_t *reply) {
    if (exec->approval.was_asked && exec->verdict.decision == KM_ALLOW)
        heed_reload(exec);
    else if (exec->approval.was_asked && km_approval_was_refused(&exec->verdict) &&
             !km_run_is_stopped(exec->run))
        count_denial(exec);
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    km_slice reason = km_mask_apply(exec->run->mask, km_slice_of(exec->verdict.reason), &scratch);
    json_object_set_new(reply, "decision", json_string(km_decision_name(exec->verdict.decision)));
    json_object_set_new(reply, "reason", km_json_from_bytes(reason));
}

void km_exec_case_free(km_exec_case *exec, const char *why) {
    if (exec == NULL)
        return;
    km_approval_abandon(&exec->approval, why);
    km_exec_facts_drop(&exec->facts);
    free(exec->folder);
    free(exec);
}
