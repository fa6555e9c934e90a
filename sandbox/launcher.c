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
#include "sandbox/planner.h"
#include "sandbox/terminal/terminal.h"

#define PROGRAM_NAME "keymoat"

/* The sandbox's init is a fork of the launcher, so the user's environment must be gone from memory. */
static KM_RESULT execute_again(int control_socket, int plan_file, pid_t planner, km_error *err) {
    KM_AUTO(km_free_drop) char *socket_number = km_format("%d", control_socket);
    KM_AUTO(km_free_drop) char *plan_number = km_format("%d", plan_file);
    KM_AUTO(km_free_drop) char *planner_number = km_format("%d", planner);
    char *const no_variables[] = {NULL};
    if (fcntl(control_socket, F_SETFD, 0) == 0 && fcntl(plan_file, F_SETFD, 0) == 0)
        execle("/proc/self/exe", PROGRAM_NAME, KM_LAUNCHER_RESUME, socket_number, plan_number, planner_number,
               NULL, no_variables);
    return km_fail_errno(err, "cannot execute /proc/self/exe (keymoat needs /proc to be mounted)");
}

static int give_up(const char *result_path, const km_error *why) {
    KM_AUTO(km_result_drop) km_result_file result = KM_NO_RESULT;
    km_error err;
    if (km_failed(km_result_open(result_path, &result, &err)))
        km_say("%s", err.reason);
    return km_ending_refused(NULL, why, &result);
}

int km_launch(int control_socket, const km_launch_request *request) {
    KM_AUTO(km_proxy_close) km_proxy_link proxy = {.socket = control_socket};
    KM_AUTO(km_fd_drop) int plan_file = -1;
    pid_t planner = -1;
    km_error err;
    if (!km_failed(km_memfd_of(KM_SLICE(""), &plan_file, &err)) &&
        !km_failed(km_planner_start(proxy.socket, request, plan_file, &planner, &err)) &&
        km_failed(execute_again(proxy.socket, plan_file, planner, &err)))
        km_planner_kill(planner);
    return give_up(request->result_path, &err);
}

static bool take_descriptor(const char *digits, int *fd) {
    uint64_t number = 0;
    if (!km_slice_number(km_slice_of(digits), INT_MAX, &number) || number <= STDERR_FILENO)
        return false;
    *fd = (int)number;
    return fcntl(*fd, F_SETFD, FD_CLOEXEC) == 0;
}

/* Takes over `saved`. The result file exists from now on, so that the sandbox can be kept off it. */
static KM_RESULT load_plan(int saved, km_proxy_link *proxy, km_plan *plan, km_result_file *result,
                           km_error *err) {
    km_status loaded = km_plan_load(saved, plan, &proxy->inbox.bytes, err);
    km_fd_drop(&saved);
    KM_TRY(loaded);
    if (plan->socket_path != NULL)
        proxy->socket_path = km_strdup(plan->socket_path);
    if (plan->result_path != NULL)
        km_strings_add(&plan->protect, km_slice_of(plan->result_path));
    return km_result_open(plan->result_path, result, err);
}

static int follow_plan(km_proxy_link *proxy, int saved_plan) {
    KM_AUTO(km_plan_drop) km_plan plan = {0};
    KM_AUTO(km_result_drop) km_result_file result = KM_NO_RESULT;
    KM_AUTO(km_run_end_drop) km_run_end end = {0};
    km_sandbox sandbox = km_sandbox_for(&plan);
    km_error err;
    if (km_failed(load_plan(saved_plan, proxy, &plan, &result, &err)))
        km_run_end_fail(&end, &err);
    else
        end.outcome = km_run_sandbox(proxy, &sandbox, &end.usage, &end.explanation);
    end.run_id = plan.run_id;
    end.learn_command = plan.learn_command;
    end.is_quiet = plan.is_quiet;
    int status = km_ending_record(proxy, &end, &result);
    km_fd_drop(&proxy->socket); /* so that the proxy and the keeper exit while the cgroups and mounts go */
    km_sandbox_drop(&sandbox);
    km_ending_tell(&end);
    return status;
}

int km_launch_resume(int argc, char **argv) {
    int control_socket = -1;
    int saved_plan = -1;
    uint64_t planner = 0;
    if (argc != 3 || !take_descriptor(argv[0], &control_socket) || !take_descriptor(argv[1], &saved_plan) ||
        !km_slice_number(km_slice_of(argv[2]), INT_MAX, &planner)) {
        km_say(KM_LAUNCHER_RESUME " is for keymoat's own use; see 'keymoat run --help'");
        return KM_EXIT_NO_SANDBOX;
    }
    prctl(PR_SET_NAME, PROGRAM_NAME, 0, 0, 0); /* rather than "exe" */
    KM_AUTO(km_proxy_close) km_proxy_link proxy = {.socket = control_socket, .last_id = 1};
    int status = km_planner_await((pid_t)planner);
    if (status != 0)
        return status;
    proxy.has_served = true;
    km_terminal_hold_signals();
    return follow_plan(&proxy, saved_plan);
}
