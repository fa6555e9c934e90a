#include "cli/token_offline.h"

#include <unistd.h>

#include "base/control/message.h"
#include "base/memory.h"
#include "cli/accounts.h"
#include "cli/policy_source.h"
#include "cli/proxy_setup.h"

typedef struct {
    km_issuing issuing;
    json_t *reply;
    km_error failure;
} outcome;

/* Dropping it lets go of the keeper, and so ends the loop. */
static void on_done(km_issuing *issuing, const km_error *failure) {
    outcome *self = KM_OWNER(issuing, outcome, issuing);
    if (failure != NULL)
        self->failure = *failure;
    self->reply = json_incref(issuing->reply);
    km_issuing_drop(issuing);
}

/* Takes over the edition. */
static KM_RESULT issue_on(km_loop *loop, km_edition *edition, const km_token_order *order, json_t **reply,
                          km_error *err) {
    outcome self = {.issuing.on_done = on_done};
    if (km_failed(km_edition_install(edition, loop, err)) ||
        km_failed(km_issuing_start(&self.issuing, edition, order, err)))
        on_done(&self.issuing, err);
    km_edition_release(edition);
    km_loop_run(loop);
    *reply = self.reply;
    *err = self.failure;
    return (km_status){err->code};
}

/* A keeper reads the keys, as for a run, so that a source's command is held to the same rules. */
static KM_RESULT load_edition(const km_arguments *arguments, const km_policy *policy, const km_task *task,
                              km_edition **out, km_error *err) {
    km_arguments unlogged = *arguments;
    unlogged.audit_path = "/dev/null"; /* never opened; without it, a HOME would be needed */
    KM_AUTO(km_proxy_setup_drop) km_proxy_setup setup = KM_NO_SETUP;
    KM_TRY(km_proxy_setup_make(&unlogged, policy, false, &setup, err));
    setup.keeper.task = task;
    setup.keeper.job = getpgrp();
    int socket = -1;
    pid_t keeper = 0;
    KM_TRY(km_keeper_start(&setup.keeper, -1, &socket, &keeper, err));
    return km_edition_load(&setup.proxy.briefing, socket, out, err);
}

/* The replicas would refuse the token. Without `users` it depends on their own user, who is unknown here. */
static KM_RESULT check_issuer(const km_policy *policy, const km_task *task, uid_t issuer, km_error *err) {
    if (task->users.count == 0)
        return KM_OK;
    KM_AUTO(km_json_drop) km_accounts *accounts = km_accounts_look_up(policy);
    if (km_accounts_include(accounts, &task->users, issuer))
        return KM_OK;
    return km_fail(err, KM_E_CALLER_NOT_ALLOWED, "user %u is not among the 'users' of %s", issuer,
                   task->title);
}

KM_RESULT km_token_issue_offline(const km_arguments *arguments, km_token_order order, json_t **reply,
                                 km_error *err) {
    order.issuer = geteuid();
    order.may_lack_keys = true;
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    const km_task *task = NULL;
    KM_TRY(km_policy_load(arguments, &policy, err));
    KM_TRY(km_policy_scope(policy, order.task, order.tool, &task, err));
    KM_TRY(check_issuer(policy, task, order.issuer, err));

    KM_AUTO(km_free_drop) km_loop *loop = KM_NEW(km_loop);
    km_edition *edition = NULL;
    KM_TRY(load_edition(arguments, policy, task, &edition, err));
    if (km_failed(km_loop_open(loop, err))) {
        km_edition_release(edition);
        return (km_status){err->code};
    }
    km_status status = issue_on(loop, edition, &order, reply, err);
    km_loop_close(loop);
    return status;
}
