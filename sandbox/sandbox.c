#include "sandbox/sandbox.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/channel.h"
#include "sandbox/descriptors.h"
#include "sandbox/environment.h"
#include "sandbox/files/guards.h"
#include "sandbox/files/sources.h"
#include "sandbox/files/toolchains.h"
#include "sandbox/init.h"
#include "sandbox/namespaces.h"

static KM_RESULT lay_out_view(km_sandbox *sandbox, km_error *err) {
    const km_plan *plan = sandbox->plan;
    const char *search_path = km_environment_get(&plan->environment, "PATH");
    KM_TRY(km_view_start(&sandbox->view, plan->home, sandbox->identity.account_home, err));
    KM_TRY(km_toolchains_add(&sandbox->view, search_path != NULL ? search_path : "", err));
    return km_guards_add(&sandbox->view, &plan->hide, &plan->protect, err);
}

static KM_RESULT start_init(km_sandbox *sandbox, km_error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return km_fail_errno(err, "cannot make a socket pair");
    sandbox->channel = ends[0];
    KM_AUTO(km_fd_drop) int inits_end = ends[1];
    KM_TRY(km_namespaces_fork(&sandbox->init, err));
    if (sandbox->init == 0) {
        sandbox->channel = inits_end;
        km_init_run(sandbox);
    }
    for (size_t i = 0; i < sandbox->view.bind_count; i++)
        km_fd_drop(&sandbox->view.binds[i].tree);
    return KM_OK;
}

static KM_RESULT await_init(km_sandbox *sandbox, km_error *err) {
    km_note note = {.kind = KM_NOTE_PROCEED};
    km_note_send(sandbox->channel, &note, NULL); /* if init has failed already, its note says why */
    if (!km_note_receive(sandbox->channel, &note, &sandbox->sockets))
        return km_fail(err, KM_E_SYSTEM, "the sandbox's init died while it was setting up");
    return note.kind == KM_NOTE_READY ? KM_OK : km_fail(err, KM_E_SYSTEM, "%s", note.error.reason);
}

KM_RESULT km_sandbox_make(km_sandbox *sandbox, const km_plan *plan, km_error *err) {
    *sandbox = (km_sandbox){.plan = plan, .channel = -1};
    KM_TRY(km_descriptors_check(err));
    KM_TRY(km_identity_choose(&sandbox->identity, err));
    KM_TRY(lay_out_view(sandbox, err));
    if (sandbox->identity.is_root) {
        KM_TRY(km_descriptors_share_pipes(err));
        KM_TRY(km_sources_open(&sandbox->view, &sandbox->identity, err));
    }
    KM_TRY(start_init(sandbox, err));
    KM_TRY(km_namespaces_map_ids(sandbox->init, &sandbox->identity, err));
    return await_init(sandbox, err);
}

km_strings km_sandbox_controls(const km_sandbox *sandbox) {
    km_strings controls = {0};
    km_slice names = KM_SLICE("namespaces network-redirect file-view no-capabilities no-new-privs seccomp");
    while (names.len > 0)
        km_strings_add(&controls, km_slice_word(&names));
    if (sandbox->identity.is_root)
        km_strings_add(&controls, KM_SLICE("spare-id"));
    km_ports_add_controls(&sandbox->plan->published, &controls);
    return controls;
}

void km_sandbox_drop(km_sandbox *sandbox) {
    if (sandbox->init > 0) { /* the kernel kills all else in a PID namespace before its init can be reaped */
        kill(sandbox->init, SIGKILL);
        waitpid(sandbox->init, NULL, 0);
        sandbox->init = 0;
    }
    km_fd_drop(&sandbox->channel);
    km_fds_drop(&sandbox->sockets);
    km_view_drop(&sandbox->view);
    km_identity_drop(&sandbox->identity);
}
