#include "sandbox/lifetime.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include "base/memory.h"
#include "sandbox/caps/limits.h"
#include "sandbox/files/sentry.h"
#include "sandbox/gate/gate.h"
#include "sandbox/gvisor/gvisor.h"
#include "sandbox/monitor/monitor.h"
#include "sandbox/network/network.h"
#include "sandbox/terminal/console.h"
#include "sandbox/terminal/terminal.h"

typedef struct {
    km_publisher publisher;
    km_supervisor supervisor;
    km_gate *gate;
    km_sentry *sentry;
    km_monitor *monitor;
} parts;

static KM_RESULT ask_start(km_proxy_link *proxy, km_sandbox *sandbox, km_error *err) {
    const km_plan *plan = sandbox->plan;
    struct utsname machine;
    if (uname(&machine) < 0)
        return km_fail_errno(err, "cannot get this machine's name");
    KM_AUTO(km_strings_drop) km_strings controls = km_sandbox_controls(sandbox);
    KM_AUTO(km_strings_drop) km_strings roles = {0};
    for (size_t i = 0; i < sandbox->sockets.count; i++)
        km_strings_add(&roles, km_slice_of(km_network_socket_role(sandbox->sockets.items[i])));
    json_t *members = km_must(json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "argv", km_json_from_strings(&plan->argv), "env",
        km_json_from_strings(&plan->environment), "user", km_json_from_text(sandbox->identity.account),
        "machine", km_json_from_text(machine.nodename), "folder", km_json_from_text(sandbox->view.project),
        "labels", km_json_from_strings(&plan->labels), "controls", km_json_from_strings(&controls), "sockets",
        km_json_from_strings(&roles)));
    json_object_set_new(members, "finds_owners", json_boolean(km_monitor_finds_owners(sandbox)));
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    KM_TRY(km_proxy_ask(proxy, "start", members, &sandbox->sockets, KM_REPLY_MS, &reply, err));
    km_fds_drop(&sandbox->sockets);
    return KM_OK;
}

static KM_RESULT set_up(parts *run, km_error *err) {
    km_supervisor *supervisor = &run->supervisor;
    km_sandbox *sandbox = supervisor->sandbox;
    KM_TRY(km_sandbox_make(sandbox, err));
    KM_TRY(km_publisher_open(&run->publisher, &sandbox->plan->published, err));
    KM_TRY(km_monitor_open(supervisor, &run->monitor, err)); /* a freeze may follow the start at once */
    KM_TRY(ask_start(supervisor->proxy, sandbox, err));
    KM_TRY(km_gate_open(supervisor, &run->gate, err));
    KM_TRY(km_gvisor_record_command(supervisor, err));
    KM_TRY(km_sentry_open(supervisor, &run->sentry, err));
    KM_TRY(km_limits_attend(supervisor, err));
    return km_terminal_attend(supervisor, err);
}

km_outcome km_run_sandbox(km_proxy_link *proxy, km_sandbox *sandbox, json_t **usage, char **explanation) {
    parts run = {0};
    km_supervisor *supervisor = &run.supervisor;
    *supervisor = (km_supervisor){.sandbox = sandbox, .proxy = proxy, .publisher = &run.publisher};
    km_error err;
    bool is_set_up = !km_failed(set_up(&run, &err));
    if (is_set_up)
        km_supervise(supervisor);
    else if (proxy->end_reason != NULL)
        km_supervisor_end(supervisor, km_outcome_of_end(proxy), "the proxy ended the run: %s",
                          proxy->end_reason);
    else
        km_supervisor_end(supervisor, KM_OUTCOME_FAILURE(KM_EXIT_NO_SANDBOX), "%s", err.reason);

    km_publisher_close(&run.publisher);
    km_sandbox_kill(sandbox);
    km_gate_close(run.gate);
    km_sandbox_end(sandbox);
    km_monitor_close(run.monitor);
    km_sentry_close(run.sentry);
    if (is_set_up)
        *usage = km_limits_conclude(supervisor);
    km_terminal_close(sandbox->terminal);
    sandbox->terminal = NULL;
    km_limits_explain_failed_start(sandbox->limits);
    if (supervisor->explanation != NULL)
        km_console_say("%s", supervisor->explanation);
    *explanation = supervisor->explanation;
    return supervisor->outcome;
}
