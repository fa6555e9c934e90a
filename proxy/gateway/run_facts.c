#include "proxy/gateway/run_facts.h"

#include <openssl/x509.h>
#include <sys/utsname.h>

#include "base/memory.h"
#include "base/version.h"
#include "proxy/milestones.h"
#include "proxy/record.h"
#include "rules/host_pattern.h"
#include "rules/likeness.h"
#include "rules/unlaunched.h"

void km_token_record(const km_token *token, km_chain *chain) {
    KM_AUTO(km_free_drop) char *expiry = km_token_expiry_text(token);
    km_record_word(chain, "token", km_token_id_of(token).text);
    km_record_word(chain, "expires", expiry);
}

static void record_skipped(km_run *run) {
    km_skipped_controls skipped = {0};
    km_error unused;
    if (km_failed(km_task_check_unlaunched(run->task, "a token", &skipped, &unused)))
        return;
    for (size_t i = 0; i < skipped.count; i++)
        km_run_record_cap(run, skipped.items[i].name, skipped.items[i].limit, "skip", KM_SKIPPED_REASON);
}

void km_run_record_token(km_run *run, const km_token *token, km_receipt *receipt) {
    struct utsname machine = {0};
    uname(&machine);
    km_run_record(run, "run");
    km_record_word(run->chain, "version", KM_VERSION);
    km_caller_record(&run->caller, run->chain);
    km_record_text(run->chain, "machine", km_slice_of(machine.nodename));
    km_token_record(token, run->chain);
    km_record_word(run->chain, "policy", run->current->policy->hash);
    km_milestone_add_caps(run);
    km_milestone_add_keys(run);
    km_run_commit(run, receipt);
    run->has_started = true;
    record_skipped(run);
}

static bool have_same_reach(const km_secret_spec *a, const km_secret_spec *b) {
    for (size_t i = 0; a->host_count == b->host_count && i < a->host_count; i++)
        if (!km_slice_eq(a->hosts[i].name, b->hosts[i].name) || a->hosts[i].port != b->hosts[i].port ||
            a->hosts[i].covers_itself != b->hosts[i].covers_itself ||
            a->hosts[i].covers_subdomains != b->hosts[i].covers_subdomains)
            return false;
    return a->host_count == b->host_count && a->allows_plaintext == b->allows_plaintext &&
           a->allows_foreign == b->allows_foreign && a->refresh_ms == b->refresh_ms;
}

bool km_run_is_outdated(const km_run *run, const km_task *task) {
    const km_edition *then = run->edition;
    const km_edition *now = run->worker->edition;
    KM_AUTO(km_strings_drop) km_strings changed = {0};
    km_launch_differences(run->policy, run->launch_task, now->policy, task, &changed);
    if (changed.count > km_strings_has(&changed, "env")) /* which only the token's issuing reads */
        return true;
    for (size_t i = 0; i < task->secret_count; i++)
        if (!have_same_reach(task->secrets[i], run->launch_task->secrets[i]))
            return true;
    if (task->uses_judge &&
        memcmp(then->judge_roots_digest, now->judge_roots_digest, sizeof now->judge_roots_digest) != 0)
        return true;
    return task->uses_judge != run->launch_task->uses_judge ||
           X509_cmp(then->lasting_ca->certificate, now->lasting_ca->certificate) != 0 ||
           !km_slice_eq(km_buffer_slice(&then->roots_pem), km_buffer_slice(&now->roots_pem));
}

bool km_run_is_monitored(const km_run *run) {
    for (km_signal signal = 0; signal < KM_SIGNAL_COUNT; signal++)
        if (run->task->monitor[signal].is_named)
            return true;
    return false;
}
