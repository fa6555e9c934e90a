/* `keymoat explain`: says what the policy makes of one request or command, and why. */
#include "base/text.h"
#include "cli/commands.h"
#include "cli/explain_conditions.h"
#include "cli/policy_source.h"
#include "cli/sample_command.h"
#include "rules/sample.h"

static void add_text(km_buffer *out, const km_verdict *verdict, const km_task *task,
                     const km_request_facts *request) {
    km_buffer_format(out, "%s\nrule:   %s\ncode:   %s\nreason: ", km_decision_name(verdict->decision),
                     verdict->rule[0] != '\0' ? verdict->rule : "(none)", km_code_name(verdict->code));
    km_text_add_printable(out, km_slice_of(verdict->reason));
    if (verdict->conditions != 0)
        km_conditions_add_text(out, task, request);
    if (verdict->needs_judge)
        km_buffer_add_text(out, "\njudge:  is asked too, and may refuse");
}

static void add_json(km_buffer *out, const km_verdict *verdict, const km_task *task,
                     const km_request_facts *request) {
    km_buffer_format(out, "{\"decision\":\"%s\",\"rule\":", km_decision_name(verdict->decision));
    if (verdict->rule[0] != '\0')
        km_text_add_json(out, km_slice_of(verdict->rule));
    else
        km_buffer_add_text(out, "null");
    km_buffer_format(out, ",\"code\":\"%s\",\"reason\":", km_code_name(verdict->code));
    km_text_add_json(out, km_slice_of(verdict->reason));
    if (verdict->conditions != 0) {
        km_buffer_add_text(out, ",\"conditions\":");
        km_conditions_add_json(out, task, request);
    }
    km_buffer_add_text(out, verdict->needs_judge ? ",\"judge\":true}" : "}");
}

static KM_RESULT read_request(const km_arguments *arguments, km_sample_request *out, km_error *err) {
    const km_strings *operands = &arguments->operands;
    if (arguments->has_separator && operands->count > 0)
        return KM_OK;
    if (operands->count != 2)
        return km_fail(
            err, KM_E_USAGE,
            "explain takes a method and a URL, as in GET https://example.com/path, or -- and a command");
    return km_sample_parse(km_slice_of(operands->items[0]), km_slice_of(operands->items[1]), out, err);
}

/* Returns the task or tool that it asked, if there is one. */
static const km_task *decide(const km_arguments *arguments, const km_policy *policy,
                             const km_sample_request *request, km_verdict *out) {
    bool is_command = arguments->has_separator;
    const km_task *task = NULL;
    km_error err;
    km_status found = km_policy_scope(policy, arguments->policy.task, arguments->policy.tool, &task, &err);
    if (found.code == KM_E_NO_SCOPE)
        km_verdict_deny(out, KM_E_NO_SCOPE, "%s", err.reason);
    else if (km_failed(found))
        km_verdict_deny(out, is_command ? KM_E_COMMAND_NOT_ALLOWED : KM_E_HOST_NOT_ALLOWED, "%s", err.reason);
    else if (is_command)
        km_decide_sample_command(task, &arguments->operands, out);
    else
        km_decide_sample(policy, task, request, out);
    return task;
}

static int explain(const km_arguments *arguments) {
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    km_sample_request request = {0};
    km_error err;
    if (km_failed(read_request(arguments, &request, &err)) ||
        km_failed(km_policy_load(arguments, &policy, &err))) {
        km_policy_complain(&err);
        return KM_EXIT_USAGE;
    }
    km_verdict verdict = {0};
    const km_task *task = decide(arguments, policy, &request, &verdict);
    km_request_facts facts = km_sample_facts(&request);
    KM_AUTO(km_buffer_drop) km_buffer answer = {0};
    (arguments->wants_json ? add_json : add_text)(&answer, &verdict, task, &facts);
    puts(km_buffer_text(&answer));
    return verdict.decision == KM_ALLOW ? KM_EXIT_YES : KM_EXIT_NO;
}

const km_command km_command_explain = {
    .name = "explain",
    .operands = "METHOD URL | -- COMMAND...",
    .summary = "Say whether a request or a command would be allowed, and by which rule",
    .details =
        "For a tcp or tls rule, ask about CONNECT tcp://HOST:PORT or CONNECT tls://HOST[:PORT].\n"
        "It reads no keys and uses no network, so a name's address is checked only if the policy gives it.\n"
        "A command is looked up from here, as run would, but nothing runs: what it would start is not "
        "judged.\n"
        "Exit status: 0 allowed, 1 denied or escalated, 2 the policy or the command line is wrong.\n",
    .takes = KM_TAKES_POLICY | KM_TAKES_JSON,
    .usage_status = KM_EXIT_USAGE,
    .run = explain,
};
