/* keymoat token */
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "ca/variables.h"
#include "cli/ca_file.h"
#include "cli/commands.h"
#include "cli/control_client.h"
#include "cli/policy_source.h"
#include "cli/token_offline.h"
#include "cli/variable_lines.h"

static KM_RESULT ask_server(const char *path, const km_token_order *order, json_t **reply, km_error *err) {
    KM_AUTO(km_fd_drop) int socket = -1;
    KM_TRY(km_control_connect(path, &socket, err));
    json_t *request =
        km_must(json_pack("{s:o, s:o*, s:o*, s:I}", "task", km_json_from_text(order->task), "tool",
                          km_json_from_text(order->tool), "proxy", km_json_from_text(order->proxy), "ttl_ms",
                          (json_int_t)order->ttl_ms));
    return km_control_ask(socket, "token", request, -1, reply, err);
}

static KM_RESULT obtain(const km_arguments *arguments, json_t **reply, km_error *err) {
    km_token_order order = {.task = km_arguments_task(arguments),
                            .tool = arguments->policy.tool,
                            .ttl_ms = KM_TOKEN_DEFAULT_TTL_MS,
                            .proxy = arguments->proxy};
    if (arguments->operands.count > 0)
        return km_fail(err, KM_E_USAGE, "token takes only options; name a task with --task");
    if (arguments->ttl != NULL &&
        km_failed(km_amount_parse(KM_AMOUNT_TIME, "--ttl", km_slice_of(arguments->ttl), &order.ttl_ms, err)))
        return km_fail(err, KM_E_USAGE, "%s", err->reason);
    if (arguments->socket_path == NULL)
        return km_token_issue_offline(arguments, order, reply, err);
    if (arguments->policy_path != NULL)
        return km_fail(err, KM_E_USAGE, "give --socket or --policy, not both: a server has its own policy");
    return ask_server(arguments->socket_path, &order, reply, err);
}

static KM_RESULT add_ca(const km_arguments *arguments, const json_t *ca, km_strings *variables,
                        km_error *err) {
    KM_AUTO(km_free_drop) char *written = NULL;
    if (arguments->ca_file != NULL) {
        KM_AUTO(km_buffer_drop) km_buffer bundle = {0};
        if (!km_json_to_bytes(json_object_get(ca, "pem"), &bundle) ||
            !km_json_to_bytes(json_object_get(ca, "roots"), &bundle))
            return km_fail(err, KM_E_CONTROL, "the server's reply has no CA");
        KM_TRY(km_ca_file_write(arguments, km_buffer_slice(&bundle), &written, err));
    }
    const char *path = arguments->ca_path != NULL ? arguments->ca_path : written;
    if (path != NULL)
        km_ca_variables_add(path, path, variables);
    return KM_OK;
}

static KM_RESULT issue(const km_arguments *arguments, json_t **reply, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings variables = {0};
    KM_AUTO(km_strings_drop) km_strings warnings = {0};
    KM_TRY(obtain(arguments, reply, err));
    KM_TRY(add_ca(arguments, json_object_get(*reply, "ca"), &variables, err));
    if (!km_json_to_strings(json_object_get(*reply, "set"), &variables) ||
        !km_json_to_strings(json_object_get(*reply, "warnings"), &warnings))
        return km_fail(err, KM_E_CONTROL, "the server's reply has no variables");
    for (size_t i = 0; i < warnings.count; i++)
        km_say("%s", warnings.items[i]);
    return km_variable_lines_print(&variables, err);
}

static bool is_denial(km_code code, const json_t *reply) {
    static const km_code denials[] = {KM_E_CALLER_NOT_ALLOWED, KM_E_NO_SCOPE};
    const char *named = json_string_value(json_object_get(reply, "code"));
    for (size_t i = 0; i < KM_COUNT(denials); i++)
        if (code == denials[i] || (named != NULL && strcmp(named, km_code_name(denials[i])) == 0))
            return true;
    return false;
}

static int run(const km_arguments *arguments) {
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    km_error err;
    if (!km_failed(issue(arguments, &reply, &err)))
        return KM_EXIT_YES;
    km_policy_complain(&err);
    return is_denial(err.code, reply) ? KM_EXIT_NO : KM_EXIT_USAGE;
}

const km_command km_command_token = {
    .name = "token",
    .operands = "",
    .summary = "Let a client use a task through 'serve --listen'",
    .details =
        "Prints NAME=value lines for the client: the proxy variables with a new token, the fakes, and\n"
        "KEYMOAT_TOKEN_ID, by which the policy's 'revoked' ends the token early.\n"
        "\n"
        "  keymoat token --socket /run/keymoat/control.sock --task review --ca-file ca.pem >agent.env\n"
        "\n"
        "Without --socket it needs no server, but the policy, its CA's key and --proxy. Exits with 0,\n"
        "1 if you may not use the task or tool, or 2 for any other failure.\n",
    .takes = KM_TAKES_POLICY_FILE | KM_TAKES_TASK | KM_TAKES_SOCKET | KM_TAKES_TOKEN | KM_TAKES_CA_FILE,
    .usage_status = KM_EXIT_USAGE,
    .run = run,
};
