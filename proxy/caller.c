#include "proxy/caller.h"

#include <stdio.h>

#include "base/file.h"
#include "proxy/fleet.h"
#include "proxy/run.h"

/* An accepted Unix socket is made in the namespace of the one that connected. */
static KM_RESULT network_of(int socket, uint64_t *cookie, km_error *err) {
    socklen_t size = sizeof *cookie;
    if (getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, cookie, &size) < 0)
        return km_fail_errno(err, "cannot tell a socket's network namespace");
    return KM_OK;
}

KM_RESULT km_caller_own_network(uint64_t *cookie, km_error *err) {
    KM_AUTO(km_fd_drop) int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return probe >= 0 ? network_of(probe, cookie, err) : km_fail_errno(err, "cannot make a socket");
}

km_caller km_caller_of(uid_t uid, const km_edition *edition) {
    km_caller caller = {.uid = uid};
    const char *name = km_accounts_name_of(edition->accounts, uid);
    if (name != NULL)
        snprintf(caller.name, sizeof caller.name, "%s", name);
    else
        snprintf(caller.name, sizeof caller.name, "%u", uid);
    return caller;
}

KM_RESULT km_caller_at(int socket, uint64_t own_network, const km_edition *edition, km_caller *out,
                       km_error *err) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    uint64_t network = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return km_fail_errno(err, "cannot tell who is calling");
    KM_TRY(network_of(socket, &network, err));
    *out = km_caller_of(peer.uid, edition);
    out->pid = peer.pid;
    out->is_outside = network == own_network;
    return KM_OK;
}

static bool is_among(const km_caller *caller, const km_worker *worker, const km_strings *names) {
    static const km_strings own_user;
    return km_accounts_include(worker->edition->accounts, worker->fleet->is_shared ? names : &own_user,
                               caller->uid);
}

bool km_caller_is_admin(const km_caller *caller, const km_worker *worker) {
    return caller->is_outside && is_among(caller, worker, &worker->edition->policy->admins);
}

bool km_caller_may_use(const km_caller *caller, const km_worker *worker, const km_task *task) {
    return !worker->fleet->is_shared || is_among(caller, worker, &task->users);
}

bool km_caller_may_operate(const km_caller *caller, const km_run *run) {
    return (caller->is_outside && caller->uid == run->caller.uid) || km_caller_is_admin(caller, run->worker);
}

void km_caller_record(const km_caller *caller, km_chain *chain) {
    km_record_text(chain, "user", km_slice_of(caller->name));
    km_record_number(chain, "uid", caller->uid);
}
