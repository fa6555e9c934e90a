/* keymoat run */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/lone_proxy.h"
#include "cli/places.h"
#include "cli/policy_source.h"
#include "cli/shared_proxy.h"
#include "sandbox/launcher.h"
#include "sandbox/publish/ports.h"
#include "sandbox/result.h"

static KM_RESULT start_proxy(const km_arguments *arguments, int *control_socket, json_t **wishes,
                             char **log_path, km_error *err) {
    if (arguments->operands.count == 0)
        return km_fail(err, KM_E_USAGE,
                       "run needs a command, as in: keymoat run --allow example.org -- curl ...");
    KM_TRY(km_arguments_check_labels(arguments, err));
    KM_TRY(km_ports_parse(&arguments->publish, &(km_ports){0}, err));
    if (arguments->socket_path != NULL)
        return km_shared_proxy_connect(arguments, control_socket, wishes, err);
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    KM_TRY(km_policy_load(arguments, &policy, err));
    return km_lone_proxy_start(arguments, policy, control_socket, log_path, err);
}

static bool is_same_file(const char *path, const char *other) {
    struct stat a;
    struct stat b;
    return other != NULL && (strcmp(path, other) == 0 ||
                             (stat(path, &a) == 0 && stat(other, &b) == 0 && km_is_same_file(&a, &b)));
}

static KM_RESULT find_result_path(const km_arguments *arguments, char **out, km_error *err) {
    if (arguments->result_path == NULL)
        return KM_OK;
    if (is_same_file(arguments->result_path, arguments->audit_path) ||
        is_same_file(arguments->result_path, arguments->policy_path))
        return km_fail(err, KM_E_USAGE,
                       "--result would replace the audit log or the policy; name another file");
    *out = km_place_absolute(arguments->result_path);
    return *out != NULL ? KM_OK : km_fail_errno(err, "--result: cannot find the working directory");
}

/* Returns the command to run next, to be freed. */
static char *announce_learning(const km_arguments *arguments, const char *log_path) {
    km_say(
        "WARNING: --learn lets this run reach any public host and run any command; use it only on code and "
        "input that you trust");
    KM_AUTO(km_buffer_drop) km_buffer command = {0};
    km_buffer_add_text(&command, "keymoat learn ");
    km_text_add_word(&command, km_slice_of(log_path));
    KM_AUTO(km_free_drop) char *policy = km_policy_choose_file(arguments);
    if (policy != NULL) {
        km_buffer_add_text(&command, " --policy ");
        km_text_add_word(&command, km_slice_of(policy));
    }
    return km_slice_dup(km_buffer_slice(&command));
}

static int run(const km_arguments *arguments) {
    int control_socket = -1;
    KM_AUTO(km_json_drop) json_t *wishes = NULL;
    KM_AUTO(km_free_drop) char *result_path = NULL;
    KM_AUTO(km_free_drop) char *log_path = NULL;
    KM_AUTO(km_result_drop) km_result_file result = KM_NO_RESULT;
    km_error err;
    if (km_failed(find_result_path(arguments, &result_path, &err)) ||
        km_failed(km_result_open(result_path, &result, &err)) ||
        km_failed(start_proxy(arguments, &control_socket, &wishes, &log_path, &err))) {
        km_policy_complain(&err);
        return km_result_write_failure(&result, err.reason);
    }
    KM_AUTO(km_strings_drop) km_strings hide = {0};
    KM_AUTO(km_strings_drop) km_strings protect = {0};
    if (arguments->socket_path != NULL)
        km_shared_proxy_list_paths(arguments, &hide, &protect);
    KM_AUTO(km_free_drop)
    char *learn_command =
        arguments->policy.learns && log_path != NULL ? announce_learning(arguments, log_path) : NULL;
    km_launch_request request = {.task = km_arguments_task(arguments),
                                 .tool = arguments->policy.tool,
                                 .result_path = result_path,
                                 .trace = km_arguments_trace(arguments),
                                 .socket_path = arguments->socket_path,
                                 .learn_command = learn_command,
                                 .argv = &arguments->operands,
                                 .labels = &arguments->labels,
                                 .publish = &arguments->publish,
                                 .wishes = wishes,
                                 .hide = &hide,
                                 .protect = &protect,
                                 .is_quiet = arguments->is_quiet};
    return km_launch(control_socket, &request);
}

const km_command km_command_run = {
    .name = "run",
    .operands = "-- COMMAND...",
    .summary = "Run a command in a sandbox whose only network is the proxy",
    .details =
        "The command finds a fake in each secret's variable, and the proxy swaps in the real key on\n"
        "the way to that secret's hosts. Whatever is not allowed is refused; everything is logged.\n"
        "\n"
        "  KEY=... keymoat run --secret KEY@api.example.test -- \\\n"
        "      sh -c 'curl -H \"x-api-key: $KEY\" https://api.example.test/v1'\n"
        "\n"
        "Exits with the command's status (128+N for signal N), or 124 if the wall time ran out, 125 if\n"
        "keymoat could not start or keep the sandbox, 126 if the command or tool is denied or can't be\n"
        "run, 127 if it was not found, 137 if another cap or the monitor killed it.\n",
    .takes = KM_TAKES_POLICY | KM_TAKES_SOCKET | KM_TAKES_AUDIT | KM_TAKES_LAUNCH,
    .wraps_command = true,
    .usage_status = KM_EXIT_NO_SANDBOX,
    .run = run,
};
