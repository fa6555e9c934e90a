#include "sandbox/planner.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "sandbox/ending.h"
#include "sandbox/plan.h"

static KM_RESULT ask_open(km_proxy_link *proxy, const km_launch_request *request, json_t **reply,
                          km_error *err) {
    json_t *members =
        km_must(json_pack("{s:o, s:o*, s:o*}", "task", km_json_from_text(request->task), "tool",
                          km_json_from_text(request->tool), "trace", km_json_from_text(request->trace)));
    if (request->wishes != NULL && json_object_update(members, request->wishes) < 0)
        km_out_of_memory();
    return km_proxy_ask(proxy, "open", members, NULL, KM_NO_TIMEOUT, reply, err);
}

static int make_plan(int control_socket, const km_launch_request *request, int plan_file) {
    KM_AUTO(km_proxy_close) km_proxy_link proxy = {.socket = control_socket};
    KM_AUTO(km_result_drop) km_result_file result = KM_NO_RESULT;
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    km_error err;
    if (km_failed(km_result_open(request->result_path, &result, &err)) ||
        km_failed(ask_open(&proxy, request, &reply, &err)))
        return km_ending_refused(reply, &err, &result);
    if (!km_failed(km_plan_save(request, reply, km_buffer_slice(&proxy.inbox.bytes), plan_file, &err)))
        return 0;
    KM_AUTO(km_run_end_drop)
    km_run_end end = {.run_id = json_string_value(json_object_get(reply, "run")),
                      .is_quiet = request->is_quiet};
    km_run_end_fail(&end, &err);
    int status = km_ending_record(&proxy, &end, &result);
    km_ending_tell(&end);
    return status;
}

KM_RESULT km_planner_start(int control_socket, const km_launch_request *request, int plan_file,
                           pid_t *planner, km_error *err) {
    signal(SIGCHLD, SIG_DFL); /* if ignored, its status would be lost */
    pid_t launcher = getpid();
    *planner = fork();
    if (*planner != 0)
        return *planner < 0 ? km_fail_errno(err, "cannot start a process to get the plan") : KM_OK;
    /* The proxy learns of the launcher's death when the last copy of the socket closes. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != launcher)
        raise(SIGKILL);
    prctl(PR_SET_NAME, "keymoat-planner", 0, 0, 0);
    _exit(make_plan(control_socket, request, plan_file));
}

int km_planner_await(pid_t planner) {
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(planner, &status, 0)) < 0)
        km_say("cannot wait for the plan: %s", strerror(errno));
    else if (WIFSIGNALED(status))
        km_say("the process that gets the plan died of signal %d (%s)", WTERMSIG(status),
               strsignal(WTERMSIG(status)));
    else
        return WEXITSTATUS(status);
    return KM_EXIT_NO_SANDBOX;
}

void km_planner_kill(pid_t planner) {
    kill(planner, SIGKILL);
    waitpid(planner, NULL, 0);
}
