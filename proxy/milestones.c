#include "proxy/milestones.h"

#include "base/control/message.h"
#include "base/exit_status.h"
#include "base/memory.h"
#include "base/version.h"
#include "proxy/monitor/restraint.h"
#include "proxy/operate/runs.h"
#include "proxy/record.h"

typedef struct {
    km_strings argv, env, labels, controls;
    km_strings target; /* empty unless the run is attached */
    km_buffer user, machine, folder;
} launch;

static void launch_drop(launch *facts) {
    km_strings_drop(&facts->argv);
    km_strings_drop(&facts->env);
    km_strings_drop(&facts->labels);
    km_strings_drop(&facts->controls);
    km_strings_drop(&facts->target);
    km_buffer_drop(&facts->user);
    km_buffer_drop(&facts->machine);
    km_buffer_drop(&facts->folder);
}

static bool read_launch(const json_t *request, launch *out) {
    return km_json_to_strings(json_object_get(request, "argv"), &out->argv) &&
           km_json_to_strings(json_object_get(request, "target"), &out->target) &&
           out->argv.count + out->target.count > 0 &&
           km_json_to_strings(json_object_get(request, "env"), &out->env) &&
           km_json_to_strings(json_object_get(request, "labels"), &out->labels) &&
           km_json_to_strings(json_object_get(request, "controls"), &out->controls) &&
           km_json_to_bytes(json_object_get(request, "user"), &out->user) &&
           km_json_to_bytes(json_object_get(request, "machine"), &out->machine) &&
           km_json_to_bytes(json_object_get(request, "folder"), &out->folder);
}

/* The name of a secret whose real value is in `text`, or NULL. */
static const char *find_real_key(const km_run *run, km_slice text) {
    const km_key *key = km_keyring_find_real(&run->keyring, text);
    return key != NULL ? key->spec->name : NULL;
}

static KM_RESULT check_arguments(const km_run *run, const km_strings *argv, km_error *err) {
    for (size_t i = 0; i < argv->count; i++) {
        const char *secret = find_real_key(run, km_slice_of(argv->items[i]));
        if (secret != NULL)
            return km_fail(
                err, KM_E_USAGE,
                "the command holds the real key of %s, as when your own shell expands its variable; "
                "put the command in sh -c '...', so that the sandbox expands it to the fake",
                secret);
    }
    return KM_OK;
}

static KM_RESULT check_variables(const km_run *run, const km_strings *env, km_error *err) {
    for (size_t i = 0; i < env->count; i++) {
        km_slice value = km_slice_of(env->items[i]);
        km_slice name = km_slice_cut(&value, '=');
        const char *secret = find_real_key(run, value);
        /* A fake may hold a very short key by chance. */
        if (secret != NULL && km_keyring_find_fake(&run->keyring, value) == NULL)
            return km_fail(err, KM_E_USAGE,
                           "the variable %.*s holds the real key of %s, so it can't go into the sandbox",
                           KM_SLICE_ARGS(name), secret);
    }
    return KM_OK;
}

void km_milestone_add_keys(km_run *run) {
    KM_AUTO(km_strings_drop) km_strings pairs = {0};
    for (size_t i = 0; i < run->keyring.count; i++) {
        const km_key *key = run->keyring.keys[i];
        if (key->real != NULL)
            km_strings_adopt(&pairs, km_format("%s=%s", key->name, km_secret_fingerprint(key->real).text));
    }
    km_record_map(run->chain, "keys", &pairs);
}

void km_milestone_add_caps(km_run *run) {
    KM_AUTO(km_strings_drop) km_strings pairs = {0};
    for (km_cap cap = KM_CAP_DISK + 1; cap < KM_CAP_COUNT; cap++)
        if (run->caps.is_named[cap])
            km_strings_adopt(
                &pairs, km_format("%s=%s", km_cap_name(cap), km_cap_format(cap, run->caps.values[cap]).text));
    km_record_map(run->chain, "caps", &pairs);
}

static void record_start(km_run *run, const launch *facts, km_receipt *receipt) {
    km_chain *chain = run->chain;
    km_run_record(run, "run");
    km_record_word(chain, "version", KM_VERSION);
    if (run->worker->fleet->is_shared) /* by the kernel's word, not the launcher's */
        km_caller_record(&run->caller, chain);
    else
        km_record_text(chain, "user", km_buffer_slice(&facts->user));
    km_record_text(chain, "machine", km_buffer_slice(&facts->machine));
    km_record_text(chain, "folder", km_buffer_slice(&facts->folder));
    km_record_argv(chain, &facts->argv);
    if (facts->target.count > 0)
        km_record_map(chain, "attached", &facts->target);
    km_record_map(chain, "labels", &facts->labels);
    km_record_word(chain, "policy", run->policy->hash);
    if (run->task->is_learning)
        km_record_flag(chain, "learn", true);
    km_record_list(chain, "controls", (const char *const *)facts->controls.items, facts->controls.count);
    km_milestone_add_caps(run);
    km_milestone_add_keys(run);
    km_run_commit(run, receipt);
}

KM_RESULT km_milestone_start(km_run *run, const json_t *request, km_receipt *receipt, km_error *err) {
    KM_AUTO(launch_drop) launch facts = {0};
    if (!read_launch(request, &facts))
        return km_fail(err, KM_E_CONTROL, "start lacks a member, or has one of the wrong type");
    if (run->lapse != NULL)
        return km_fail(err, KM_E_CONTROL, "%s", run->lapse);
    KM_TRY(check_arguments(run, &facts.argv, err));
    KM_TRY(check_variables(run, &facts.env, err));
    record_start(run, &facts, receipt);
    km_run_keep_for_listing(run, &facts.argv, &facts.labels);
    run->has_started = true;
    return KM_OK;
}

void km_milestone_bare_start(km_run *run) {
    km_run_record(run, "run");
    km_record_word(run->chain, "version", KM_VERSION);
    if (run->worker->fleet->is_shared)
        km_caller_record(&run->caller, run->chain);
    km_record_word(run->chain, "policy", run->policy->hash);
    km_run_commit(run, NULL);
}

/* The command stays out of these records: no key is loaded, so one in its arguments could not be masked. */
void km_milestone_no_scope(km_run *run, const char *tool, const km_error *why, km_receipt *receipt) {
    km_milestone_bare_start(run);
    km_verdict verdict;
    km_verdict_deny(&verdict, KM_E_NO_SCOPE, "%s", why->reason);
    km_run_record_decision(run, "exec", &verdict);
    km_run_commit(run, NULL);
    run->totals.denied++;
    km_denials_add(&run->denials,
                   &(km_denial){.verdict = &verdict, .name = tool != NULL ? tool : "(no tool)"});
    km_milestone_exit(run, KM_EXIT_CANNOT_RUN, "denied", receipt);
}

void km_milestone_exit(km_run *run, int status, const char *cause, km_receipt *receipt) {
    km_chain *chain = run->chain;
    km_run_record(run, "exit");
    if (status >= 0)
        km_record_number(chain, "status", (uint64_t)status);
    km_record_text(chain, "cause", km_slice_of(cause));
    km_record_number(chain, "connections", run->totals.connections);
    km_record_number(chain, "requests", run->totals.requests);
    km_record_number(chain, "denied", run->totals.denied);
    km_record_number(chain, "sent", run->totals.sent);
    km_record_number(chain, "received", run->totals.received);
    km_record_number(chain, "ms", km_loop_now_ms(&run->worker->loop) - run->started_ms);
    km_usage_record(&run->usage, chain);
    km_record_end_run(chain);
    km_journal_commit(&run->worker->journal, receipt);
    run->has_ended = true;
    km_restraint_hear_end(run->restraint);
}
