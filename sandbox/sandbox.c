#include "sandbox/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/caps/limits.h"
#include "sandbox/channel.h"
#include "sandbox/descriptors.h"
#include "sandbox/files/layout.h"
#include "sandbox/files/sources.h"
#include "sandbox/gate/filter.h"
#include "sandbox/gvisor/gvisor.h"
#include "sandbox/init.h"
#include "sandbox/namespaces.h"
#include "sandbox/stragglers.h"
#include "sandbox/terminal/terminal.h"

static KM_RESULT start_init(km_sandbox *sandbox, km_error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return km_fail_errno(err, "cannot make a socket pair");
    sandbox->channel = ends[0];
    KM_AUTO(km_fd_drop) int inits_end = ends[1];
    KM_TRY(km_namespaces_fork(sandbox, err));
    if (sandbox->init == 0) {
        sandbox->channel = inits_end;
        km_init_run(sandbox);
    }
    for (size_t i = 0; i < sandbox->view.bind_count; i++)
        km_fd_drop(&sandbox->view.binds[i].tree);
    return KM_OK;
}

/* If init has failed already, its note says why. */
static KM_RESULT tell_init(const km_sandbox *sandbox, km_note_kind kind, const km_fds *fds, km_error *err) {
    if (km_note_send(sandbox->channel, &(km_note){.kind = kind}, fds) || errno == EPIPE ||
        errno == ECONNRESET)
        return KM_OK;
    return km_fail_errno(err, "cannot write to the sandbox's init");
}

/* Init is busy with the network and the files meanwhile. */
static KM_RESULT send_filter(const km_sandbox *sandbox, km_error *err) {
    const km_plan *plan = sandbox->plan;
    km_filter_options options = {plan->commands.is_gated, plan->watches[KM_SIGNAL_FAILED_COMMANDS]};
    KM_AUTO(km_fd_drop) int program = -1;
    KM_TRY(km_uses_gvisor(plan) ? km_filter_compile_for_runsc(&program, err)
                                : km_filter_compile(options, &program, err));
    return tell_init(sandbox, KM_NOTE_FILTER, &(km_fds){{program}, 1}, err);
}

static KM_RESULT await_init(km_sandbox *sandbox, km_error *err) {
    km_note note;
    while (km_note_receive(sandbox->channel, &note, &sandbox->sockets)) {
        if (note.kind != KM_NOTE_HANDLE)
            return note.kind == KM_NOTE_READY ? KM_OK : km_fail(err, KM_E_SYSTEM, "%s", note.error.reason);
        if (note.value < 0 || note.value >= KM_HANDLE_COUNT || sandbox->sockets.count != 1)
            break;
        sandbox->handles[note.value] = sandbox->sockets.items[--sandbox->sockets.count];
    }
    return km_fail(err, KM_E_SYSTEM, "the sandbox's init died while it was setting up");
}

km_sandbox km_sandbox_for(const km_plan *plan) {
    km_sandbox sandbox = {.plan = plan, .channel = -1};
    for (size_t i = 0; i < KM_HANDLE_COUNT; i++)
        sandbox.handles[i] = -1;
    return sandbox;
}

KM_RESULT km_sandbox_make(km_sandbox *sandbox, km_error *err) {
    KM_TRY(km_descriptors_check(err));
    KM_TRY(km_identity_choose(&sandbox->identity, err));
    KM_TRY(km_layout_make(sandbox, err));
    KM_TRY(km_gvisor_check(sandbox, err));
    KM_TRY(km_limits_open(sandbox, err));
    KM_TRY(km_terminal_open(sandbox, err));
    if (sandbox->identity.is_root) {
        KM_TRY(km_descriptors_share_pipes(err));
        KM_TRY(km_sources_open(&sandbox->view, &sandbox->identity, err));
    }
    KM_TRY(start_init(sandbox, err));
    KM_TRY(km_namespaces_map_ids(sandbox->init, &sandbox->identity, err));
    KM_TRY(tell_init(sandbox, KM_NOTE_PROCEED, NULL, err));
    KM_TRY(send_filter(sandbox, err));
    return await_init(sandbox, err);
}

km_strings km_sandbox_controls(const km_sandbox *sandbox) {
    km_strings controls = {0};
    km_slice names = KM_SLICE("namespaces network-redirect file-view no-capabilities no-new-privs");
    while (names.len > 0)
        km_strings_add(&controls, km_slice_word(&names));
    km_strings_add(&controls, km_slice_of(km_uses_gvisor(sandbox->plan) ? "gvisor" : "seccomp"));
    if (sandbox->plan->commands.is_gated)
        km_strings_add(&controls, KM_SLICE("command-gate"));
    if (sandbox->identity.is_root)
        km_strings_add(&controls, KM_SLICE("spare-id"));
    km_limits_add_controls(sandbox->limits, &controls);
    km_ports_add_controls(&sandbox->plan->published, &controls);
    return controls;
}

void km_sandbox_kill(km_sandbox *sandbox) {
    if (sandbox->init <= 0)
        return;
    kill(sandbox->init, SIGKILL);
    km_limits_release(sandbox->limits);
}

/* The kernel kills all else in a PID namespace before its init can be reaped. */
void km_sandbox_end(km_sandbox *sandbox) {
    km_sandbox_kill(sandbox);
    if (sandbox->init > 0) {
        km_stragglers_kill(sandbox->init, sandbox->handles[KM_HANDLE_ROOT]);
        waitpid(sandbox->init, NULL, 0);
    }
    sandbox->init = 0;
}

void km_sandbox_drop(km_sandbox *sandbox) {
    km_sandbox_end(sandbox);
    km_limits_close(sandbox->limits);
    for (size_t i = 0; i < KM_HANDLE_COUNT; i++)
        km_fd_drop(&sandbox->handles[i]);
    km_fd_drop(&sandbox->channel);
    km_fds_drop(&sandbox->sockets);
    km_view_drop(&sandbox->view);
    km_identity_drop(&sandbox->identity);
}
