/* keymoat attach */
#include <limits.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "ca/variables.h"
#include "cli/ca_file.h"
#include "cli/commands.h"
#include "cli/lone_proxy.h"
#include "cli/places.h"
#include "cli/policy_source.h"
#include "cli/shared_proxy.h"
#include "cli/variable_lines.h"
#include "sandbox/attach/detach.h"
#include "sandbox/attach/handover.h"
#include "sandbox/attach/holder.h"

static KM_RESULT check_usage(const km_arguments *arguments, pid_t *pid, km_error *err) {
    uint64_t number = 0;
    if (arguments->operands.count > 0)
        return km_fail(err, KM_E_USAGE, "attach takes no command: it is for one that runs already");
    if ((arguments->pid == NULL) == (arguments->netns_path == NULL))
        return km_fail(err, KM_E_USAGE, "attach needs either --pid N or --netns PATH");
    if (arguments->pid != NULL &&
        (!km_slice_number(km_slice_of(arguments->pid), INT_MAX, &number) || number == 0))
        return km_fail(err, KM_E_USAGE, "--pid needs the number of a running process, not '%s'",
                       arguments->pid);
    *pid = (pid_t)number;
    return km_arguments_check_labels(arguments, err);
}

static KM_RESULT open_target(const km_arguments *arguments, pid_t pid, km_target *target, km_error *err) {
    if (pid != 0)
        return km_target_open_process(pid, target, err);
    KM_AUTO(km_free_drop) char *path = km_place_absolute(arguments->netns_path);
    if (path == NULL)
        return km_fail_errno(err, "--netns: cannot find the working directory");
    return km_target_open_path(path, target, err);
}

/* The proxy's own roots and its lasting CA hold certificates too. */
static KM_RESULT check_is_not_in_use(const char *ca_file, const json_t *plan, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings in_use = {0};
    struct stat file;
    struct stat other;
    km_json_to_strings(json_object_get(plan, "protect"), &in_use);
    for (size_t i = 0; ca_file != NULL && stat(ca_file, &file) == 0 && i < in_use.count; i++)
        if (stat(in_use.items[i], &other) == 0 && km_is_same_file(&file, &other))
            return km_fail(err, KM_E_USAGE, "--ca-file would replace %s, which the proxy reads",
                           in_use.items[i]);
    return KM_OK;
}

/* With neither option the bundle is a file for the run's time, which serves a workload that shares /tmp. */
static KM_RESULT give_ca(const km_arguments *arguments, const json_t *plan, km_attachment *attachment,
                         km_strings *variables, km_error *err) {
    const json_t *ca = json_object_get(plan, "ca");
    KM_AUTO(km_buffer_drop) km_buffer bundle = {0};
    if (!km_json_to_bytes(json_object_get(ca, "pem"), &bundle) ||
        !km_json_to_bytes(json_object_get(ca, "roots"), &bundle))
        return km_fail(err, KM_E_CONTROL, "the proxy's plan has no CA");
    KM_TRY(check_is_not_in_use(arguments->ca_file, plan, err));
    KM_AUTO(km_free_drop) char *file = NULL;
    if (arguments->ca_file != NULL)
        KM_TRY(km_ca_file_write(arguments, km_buffer_slice(&bundle), &file, err));
    else if (arguments->ca_path == NULL)
        KM_TRY(km_ca_file_write_scratch(km_buffer_slice(&bundle), &attachment->scratch_file, err));
    const char *path = arguments->ca_path != NULL ? arguments->ca_path
                       : file != NULL             ? file
                                                  : attachment->scratch_file;
    km_ca_variables_add(path, path, variables);
    return KM_OK;
}

/* Later ones win, as in a sandbox: what the task lets pass, the CA's, and then those that it sets. */
static KM_RESULT compose(const km_arguments *arguments, const json_t *plan, km_attachment *attachment,
                         km_strings *variables, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings passed = {0};
    const char *run = json_string_value(json_object_get(plan, "run"));
    bool is_whole = run != NULL && km_json_to_strings(json_object_get(plan, "pass"), &passed);
    for (size_t i = 0; i < passed.count; i++) {
        const char *value = getenv(passed.items[i]);
        if (value != NULL)
            km_strings_adopt(variables, km_format("%s=%s", passed.items[i], value));
    }
    KM_TRY(give_ca(arguments, plan, attachment, variables, err));
    if (!is_whole || !km_json_to_strings(json_object_get(plan, "set"), variables))
        return km_fail(err, KM_E_CONTROL, "the proxy's plan is malformed");
    km_strings_adopt(variables, km_format("KEYMOAT_RUN=%s", run));
    return km_variable_lines_check(variables, err);
}

/* Returns only on failure. */
static KM_RESULT attach(const km_arguments *arguments, pid_t pid, json_t *wishes, km_attachment *attachment,
                        km_error *err) {
    km_attach_request request = {.task = km_arguments_task(arguments),
                                 .tool = arguments->policy.tool,
                                 .trace = km_arguments_trace(arguments),
                                 .tap = arguments->tap,
                                 .labels = &arguments->labels,
                                 .wishes = wishes};
    KM_AUTO(km_json_drop) json_t *plan = NULL;
    KM_AUTO(km_strings_drop) km_strings variables = {0};
    KM_TRY(open_target(arguments, pid, &attachment->target, err));
    KM_TRY(km_attachment_claim(attachment, &request, err));
    KM_TRY(km_attachment_open(attachment, &request, &plan, err));
    km_holder_hold_signals();
    KM_TRY(compose(arguments, plan, attachment, &variables, err));
    KM_TRY(km_attachment_start(attachment, &request, &variables, err));
    KM_TRY(km_attachment_connect(attachment, err));
    KM_TRY(km_variable_lines_print(&variables, err));
    KM_TRY(km_attachment_settle(attachment, err));
    return km_handover_send(attachment, err);
}

static int complain(const km_error *err) {
    km_policy_complain(err);
    return err->code == KM_E_USAGE || err->code == KM_E_POLICY ? KM_EXIT_USAGE : KM_EXIT_NO;
}

/* In the process that becomes the holder. Without a policy, the proxy is that of --socket. */
static int become_holder(const km_arguments *arguments, const km_policy *policy, pid_t pid, int waiter) {
    KM_AUTO(km_attachment_drop) km_attachment attachment = KM_NO_ATTACHMENT;
    attachment.waiter = waiter;
    attachment.is_quiet = arguments->is_quiet;
    if (arguments->socket_path != NULL)
        attachment.proxy.socket_path = km_strdup(arguments->socket_path);
    KM_AUTO(km_json_drop) json_t *wishes = NULL;
    km_error err;
    km_status reached = policy != NULL
                            ? km_lone_proxy_start(arguments, policy, &attachment.proxy.socket, NULL, &err)
                            : km_shared_proxy_connect(arguments, &attachment.proxy.socket, &wishes, &err);
    km_detach_borrow_streams(waiter);
    if (km_failed(reached) || km_failed(attach(arguments, pid, wishes, &attachment, &err)))
        return complain(&err);
    return KM_EXIT_YES;
}

static int run(const km_arguments *arguments) {
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    pid_t pid = 0;
    km_error err;
    if (km_failed(check_usage(arguments, &pid, &err)) ||
        (arguments->socket_path == NULL && km_failed(km_policy_load(arguments, &policy, &err)))) {
        km_policy_complain(&err);
        return KM_EXIT_USAGE;
    }
    if (arguments->stays_in_foreground)
        return become_holder(arguments, policy, pid, -1);
    int waiter = -1;
    int status = KM_EXIT_NO;
    if (km_failed(km_detach_fork(&waiter, &status, &err))) {
        km_detach_borrow_streams(waiter);
        return complain(&err);
    }
    return waiter >= 0 ? become_holder(arguments, policy, pid, waiter) : status;
}

const km_command km_command_attach = {
    .name = "attach",
    .operands = "--pid N | --netns PATH",
    .summary = "Put a container or a virtual machine that someone else made under a task",
    .details =
        "The proxy becomes the only network of a namespace that has none. The workload's variables, fake\n"
        "keys among them, are printed as NAME=value lines. A holder stays behind, and keeps the run until\n"
        "the process exits, the path goes, or 'keymoat kill'.\n"
        "\n"
        "  podman run --detach --name agent --network none --volume \"$PWD/ca:/ca:ro\" IMAGE sleep infinity\n"
        "  keymoat attach --pid \"$(podman inspect --format '{{.State.Pid}}' agent)\" \\\n"
        "      --secret KEY@api.example.test --ca-file ca/ca.pem --ca-path /ca/ca.pem >agent.env\n"
        "  podman exec --env-file agent.env agent python3 agent.py\n"
        "\n"
        "Exits with 0 once attached, 1 if the namespace or the run is refused, 2 for bad usage, a bad "
        "policy\n"
        "or a task with controls that only 'run' can apply.\n",
    .takes = KM_TAKES_POLICY | KM_TAKES_AUDIT | KM_TAKES_SOCKET | KM_TAKES_TARGET | KM_TAKES_CA_FILE,
    .usage_status = KM_EXIT_USAGE,
    .run = run,
};
