#include "proxy/keeper/reply.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

KM_RESULT km_call_attach(km_call *call, km_slice bytes, km_error *err) {
    KM_TRY(km_memfd_of(bytes, &call->fds.items[call->fds.count], err));
    call->fds.count++;
    return KM_OK;
}

bool km_call_reply(km_call *call, km_status status, const km_error *err) {
    km_keeper_reply reply;
    memset(&reply, 0, sizeof reply);
    reply.id = call->request.id;
    reply.stamp = call->stamp;
    if (km_failed(status)) {
        km_error_set(&reply.error, status.code, "%s", err->reason);
        km_fds_drop(&call->fds);
    }
    bool is_sent =
        km_socket_send(call->socket, (km_slice){(const char *)&reply, sizeof reply}, &call->fds) >= 0;
    km_fds_drop(&call->fds);
    return is_sent;
}

KM_RESULT km_call_leave_to_child(km_call *call, km_answer_fn *answer, km_error *err) {
    pid_t child = fork();
    if (child < 0)
        return km_fail_errno(err, "cannot start a process");
    if (child > 0) {
        call->is_left_to_child = true;
        return KM_OK;
    }
    signal(SIGCHLD, SIG_DFL);
    _exit(km_call_reply(call, answer(call, err), err) ? EXIT_SUCCESS : EXIT_FAILURE);
}

KM_RESULT km_call_secret(const km_call *call, const km_secret_spec **out, km_error *err) {
    const km_task *task = call->config->task;
    if (call->config->is_shared && call->request.index < call->config->policy->secret_count) {
        *out = &call->config->policy->secrets[call->request.index];
        return KM_OK;
    }
    for (size_t i = 0; task != NULL && i < task->secret_count; i++)
        if (task->secrets[i] - call->config->policy->secrets == (ptrdiff_t)call->request.index) {
            *out = task->secrets[i];
            return KM_OK;
        }
    return km_fail(err, KM_E_SECRET_UNAVAILABLE, "it does not belong to this task");
}

const km_task *km_call_task(const km_call *call) {
    const km_policy *policy = call->config->policy;
    if (!call->config->is_shared)
        return call->config->task;
    const km_task *task = call->request.task < policy->task_count ? &policy->tasks[call->request.task] : NULL;
    if (task == NULL || call->request.tool == 0)
        return task;
    return call->request.tool <= task->tool_count ? &task->tools[call->request.tool - 1] : NULL;
}

uint64_t km_keeper_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
