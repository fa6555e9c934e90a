#include "sandbox/launcher.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "sandbox/ending.h"
#include "sandbox/lifetime.h"
#include "sandbox/terminal/terminal.h"

#define PROGRAM_NAME "keymoat"

static KM_RESULT ask_open(km_proxy_link *proxy, const km_launch_request *request, json_t **reply,
                          km_error *err) {
    json_t *members =
        km_must(json_pack("{s:o, s:o*, s:o*}", "task", km_json_from_text(request->task), "tool",
                          km_json_from_text(request->tool), "trace", km_json_from_text(request->trace)));
    return km_proxy_ask(proxy, "open", members, NULL, KM_NO_TIMEOUT, reply, err);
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
        return err.code == KM_E_NO_SCOPE ? KM_EXIT_CANNOT_RUN : KM_EXIT_NO_SANDBOX;
    }
    km_terminal_hold_signals();
    if (km_failed(execute_again(&proxy, request, reply, &err)))
        km_say("%s", err.reason);
    return km_ending_report(&proxy, KM_OUTCOME_FAILURE(KM_EXIT_NO_SANDBOX), NULL, request->is_quiet);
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
    if (km_failed(loaded))
        km_say("%s", err.reason);
    json_t *usage = NULL;
    km_outcome outcome =
        km_failed(loaded) ? KM_OUTCOME_FAILURE(KM_EXIT_NO_SANDBOX) : km_run_sandbox(&proxy, &plan, &usage);
    return km_ending_report(&proxy, outcome, usage, plan.is_quiet);
}
