#include "sandbox/launcher.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "sandbox/network/network.h"
#include "sandbox/sandbox.h"
#include "sandbox/summary.h"
#include "sandbox/supervisor.h"

#define PROGRAM_NAME "keymoat"

/* For `start` and `finish`, during which signals are held. `open` may wait on a key's source. */
enum { REPLY_MS = 20000 };

static json_t *json_of(const char *text) {
    return km_json_from_bytes(km_slice_of(text));
}

static KM_RESULT ask_open(km_proxy_link *proxy, const km_launch_request *request, json_t **reply,
                          km_error *err) {
    json_t *trace = request->trace != NULL ? json_of(request->trace) : NULL;
    json_t *members = km_must(json_pack("{s:o, s:o*}", "task", json_of(request->task), "trace", trace));
    return km_proxy_ask(proxy, "open", members, NULL, KM_NO_TIMEOUT, reply, err);
}

static KM_RESULT ask_start(km_proxy_link *proxy, km_sandbox *sandbox, km_error *err) {
    const km_plan *plan = sandbox->plan;
    struct utsname machine;
    if (uname(&machine) < 0)
        return km_fail_errno(err, "cannot get this machine's name");
    KM_AUTO(km_strings_drop) km_strings controls = km_sandbox_controls(sandbox);
    KM_AUTO(km_strings_drop) km_strings roles = {0};
    for (size_t i = 0; i < sandbox->sockets.count; i++)
        km_strings_add(&roles, km_slice_of(km_network_socket_role(i)));
    json_t *members = km_must(
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "argv", km_json_from_strings(&plan->argv),
                  "env", km_json_from_strings(&plan->environment), "user", json_of(sandbox->identity.account),
                  "machine", json_of(machine.nodename), "folder", json_of(sandbox->view.project), "labels",
                  km_json_from_strings(&plan->labels), "controls", km_json_from_strings(&controls), "sockets",
                  km_json_from_strings(&roles)));
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    KM_TRY(km_proxy_ask(proxy, "start", members, &sandbox->sockets, REPLY_MS, &reply, err));
    km_fds_drop(&sandbox->sockets);
    return KM_OK;
}

static KM_RESULT ask_finish(km_proxy_link *proxy, km_outcome outcome, bool is_quiet, km_error *err) {
    json_t *members = km_must(json_pack("{s:i, s:s}", "status", outcome.status, "cause", outcome.cause));
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    KM_TRY(km_proxy_ask(proxy, "finish", members, NULL, REPLY_MS, &reply, err));
    if (!is_quiet)
        km_summary_say(reply);
    return KM_OK;
}

/* Returns the exit status of `run`: a run whose end is not on record has failed. */
static int finish(km_proxy_link *proxy, km_outcome outcome, bool is_quiet) {
    if (proxy->end_reason != NULL)
        outcome = (km_outcome){KM_EXIT_CAPPED, "cap"};
    km_error err;
    bool is_on_record = !proxy->is_broken;
    if (is_on_record && km_failed(ask_finish(proxy, outcome, is_quiet, &err))) {
        km_say("cannot record the end of the run: %s", err.reason);
        is_on_record = false;
    }
    if (proxy->end_reason != NULL)
        km_say("the proxy ended the run: %s", proxy->end_reason);
    return is_on_record ? outcome.status : KM_EXIT_NO_SANDBOX;
}

/* The sandbox's init is a fork of the launcher, so the user's environment must be gone from memory. */
static KM_RESULT execute_again(const km_proxy_link *proxy, const km_launch_request *request, json_t *reply,
                               km_error *err) {
    KM_AUTO(km_fd_drop) int plan = -1;
    KM_TRY(km_plan_save(request, reply, km_buffer_slice(&proxy->inbox.bytes), &plan, err));
    KM_AUTO(km_free_drop) char *socket_number = km_format("%d", proxy->socket);
    KM_AUTO(km_free_drop) char *plan_number = km_format("%d", plan);
    char *const no_variables[] = {NULL};
    if (fcntl(proxy->socket, F_SETFD, 0) == 0 && fcntl(plan, F_SETFD, 0) == 0)
        execle("/proc/self/exe", PROGRAM_NAME, KM_LAUNCHER_RESUME, socket_number, plan_number, NULL,
               no_variables);
    return km_fail_errno(err, "cannot execute /proc/self/exe (keymoat needs /proc to be mounted)");
}

int km_launch(int control_socket, const km_launch_request *request) {
    KM_AUTO(km_proxy_close) km_proxy_link proxy = {.socket = control_socket};
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    km_error err;
    if (km_failed(ask_open(&proxy, request, &reply, &err))) {
        km_say("%s", err.reason);
        return KM_EXIT_NO_SANDBOX;
    }
    km_supervisor_hold_signals();
    if (proxy.end_reason == NULL && km_failed(execute_again(&proxy, request, reply, &err)))
        km_say("%s", err.reason);
    return finish(&proxy, KM_OUTCOME_FAILURE(KM_EXIT_NO_SANDBOX), request->is_quiet);
}

/* The sandbox is gone before a failure is told, as writing to standard error can block. */
static KM_RESULT run_sandbox(km_proxy_link *proxy, const km_plan *plan, km_outcome *outcome, km_error *err) {
    KM_AUTO(km_sandbox_drop) km_sandbox sandbox = {.channel = -1};
    /* Declared last, so that connections are reset before the sandbox's death could end them cleanly. */
    KM_AUTO(km_publisher_close) km_publisher publisher = {0};
    KM_TRY(km_sandbox_make(&sandbox, plan, err));
    KM_TRY(km_publisher_open(&publisher, &plan->published, err));
    KM_TRY(ask_start(proxy, &sandbox, err));
    return km_supervise(sandbox.channel, proxy, &publisher, outcome, err);
}

static bool take_descriptor(const char *digits, int *fd) {
    uint64_t number = 0;
    if (!km_slice_number(km_slice_of(digits), INT_MAX, &number) || number <= STDERR_FILENO)
        return false;
    *fd = (int)number;
    return fcntl(*fd, F_SETFD, FD_CLOEXEC) == 0;
}

int km_launch_resume(int argc, char **argv) {
    int control_socket = -1;
    int saved_plan = -1;
    if (argc != 2 || !take_descriptor(argv[0], &control_socket) || !take_descriptor(argv[1], &saved_plan)) {
        km_say(KM_LAUNCHER_RESUME " is for keymoat's own use; see 'keymoat run --help'");
        return KM_EXIT_NO_SANDBOX;
    }
    prctl(PR_SET_NAME, PROGRAM_NAME, 0, 0, 0); /* rather than "exe" */
    KM_AUTO(km_proxy_close)
    km_proxy_link proxy = {.socket = control_socket, .last_id = 1, .has_served = true};
    KM_AUTO(km_plan_drop) km_plan plan = {0};
    km_error err;
    km_status loaded = km_plan_load(saved_plan, &plan, &proxy.inbox.bytes, &err);
    km_fd_drop(&saved_plan);
    km_outcome outcome = KM_OUTCOME_FAILURE(KM_EXIT_NO_SANDBOX);
    if (km_failed(loaded) || km_failed(run_sandbox(&proxy, &plan, &outcome, &err)))
        km_say("%s", err.reason);
    return finish(&proxy, outcome, plan.is_quiet);
}
