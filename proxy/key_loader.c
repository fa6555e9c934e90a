#include "proxy/key_loader.h"

#include <openssl/hmac.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/project_home.h"
#include "proxy/key_needs.h"
#include "proxy/supply/shown_files.h"
#include "proxy/supply/supply.h"

/* The task's secrets, then the logins of the upstream proxy and the judge that it needs; then NULL. */
static const km_secret_spec *next_spec(const km_key_loader *loader) {
    const km_run *run = loader->run;
    if (loader->loaded < run->launch_task->secret_count)
        return run->launch_task->secrets[loader->loaded];
    const km_secret_spec *logins[3] = {run->policy->upstream.proxy_auth};
    if (run->launch_task->uses_judge)
        logins[logins[0] != NULL] = run->policy->judge.auth;
    return logins[loader->loaded - run->launch_task->secret_count];
}

static km_flow load_next(km_key_loader *loader, const km_secret_spec *spec, km_error *err) {
    km_supply *supply = km_supply_of(loader->run, spec);
    if (supply == NULL && km_failed(km_supply_open(loader->run, spec, &supply, err)))
        return KM_FLOW_REFUSE;
    return supply->ops->load(supply, (km_waiter){&loader->job, 0}, err);
}

static KM_RESULT take_stencils(km_run *run, const km_keeper_answer *answer, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer stencils = {.is_sensitive = true};
    KM_TRY(km_keeper_answer_read(answer, 0, &stencils, err));
    run->shown_files = km_must(json_array());
    return km_shown_files_fill(&run->keyring, km_buffer_slice(&stencils), run->shown_files, err);
}

static void on_stencils(void *owner, km_keeper_answer *answer) {
    km_key_loader *loader = owner;
    km_error err;
    loader->on_done(loader, km_failed(take_stencils(loader->run, answer, &err)) ? &err : NULL);
}

static km_keeper_request ask_for_shown_files(const km_run *run) {
    const km_task *task = run->policy->tasks;
    while (strcmp(task->name, run->launch_task->name) != 0)
        task++;
    return (km_keeper_request){
        .ask = KM_ASK_SHOWN_FILES,
        .task = (uint32_t)(task - run->policy->tasks),
        .tool = task != run->launch_task ? (uint32_t)(run->launch_task - task->tools) + 1 : 0};
}

/* All but the policy's keys is shown as it is, so only to one who could read the files anyway. */
static bool shows_files(const km_run *run) {
    bool is_own_user =
        !run->worker->fleet->is_shared || run->caller.uid == km_accounts_own_id(run->edition->accounts);
    return is_own_user && km_task_shows_files(run->policy, run->launch_task);
}

/* One at a time, since two commands can't both prompt. */
static void load_keys(km_job *job) {
    km_key_loader *loader = KM_OWNER(job, km_key_loader, job);
    for (const km_secret_spec *spec; (spec = next_spec(loader)) != NULL; loader->loaded++) {
        km_error err;
        km_flow flow = load_next(loader, spec, &err);
        if (flow == KM_FLOW_REFUSE) {
            km_error_set(&err, KM_E_SECRET_UNAVAILABLE, "secret %s: %s", spec->name, err.reason);
            loader->on_done(loader, &err);
        }
        if (flow != KM_FLOW_NEXT)
            return;
    }
    const km_run *run = loader->run;
    km_error err;
    if (km_failed(km_key_needs_check(run->launch_task, &run->keyring, &err)))
        loader->on_done(loader, &err);
    else if (shows_files(run))
        km_keeper_ask(run->edition->keeper, ask_for_shown_files(run), on_stencils, loader);
    else
        loader->on_done(loader, NULL);
}

/* The caller's word names the home, but not the user or the task: nobody can get another's fakes. */
static void narrow_seed(km_run *run, km_slice servers_seed) {
    const char *home = km_wishes_home(&run->wishes, run->launch_task);
    bool is_by_folder = run->wishes.folder != NULL && (home[0] != '~' || km_is_project_home(home));
    KM_AUTO(km_free_drop) char *path = km_path_join(is_by_folder ? run->wishes.folder : "/", home);
    KM_AUTO(km_free_drop) char *name = km_format("%u %s %s", run->caller.uid, run->launch_task->name, path);
    km_must(HMAC(EVP_sha256(), servers_seed.ptr, (int)servers_seed.len, (unsigned char *)name, strlen(name),
                 run->seed.bytes, NULL));
}

static KM_RESULT take_seed(km_run *run, const km_keeper_answer *answer, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer seed = {.is_sensitive = true};
    KM_TRY(km_keeper_answer_read(answer, 0, &seed, err));
    if (km_buffer_len(&seed) != sizeof run->seed)
        return km_fail(err, KM_E_SYSTEM, "the keeper's answer is no seed");
    memcpy(&run->seed, km_buffer_slice(&seed).ptr, sizeof run->seed);
    if (run->worker->fleet->is_shared)
        narrow_seed(run, km_buffer_slice(&seed));
    return KM_OK;
}

static void on_seed(void *owner, km_keeper_answer *answer) {
    km_key_loader *loader = owner;
    km_error err;
    if (km_failed(take_seed(loader->run, answer, &err))) {
        km_error_prefix(&err, "the fakes of a lasting home");
        loader->on_done(loader, &err);
        return;
    }
    load_keys(&loader->job);
}

void km_key_loader_start(km_key_loader *loader) {
    const km_run *run = loader->run;
    loader->job.run = load_keys;
    if (run->kind == KM_RUN_SANDBOX && km_wishes_home(&run->wishes, run->launch_task) != NULL &&
        run->launch_task->secret_count > 0)
        km_keeper_ask(run->edition->keeper, (km_keeper_request){.ask = KM_ASK_HOME_SEED}, on_seed, loader);
    else
        load_keys(&loader->job);
}

void km_key_loader_cancel(km_key_loader *loader) {
    km_job_cancel(&loader->job);
    if (loader->run != NULL)
        km_keeper_cancel(loader->run->edition->keeper, loader);
}
