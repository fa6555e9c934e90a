/* keymoat freeze, thaw and kill */
#include "base/memory.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/operator.h"

enum { RUN_ID_DIGITS = 16 };

/* What was done, by what the reply says of the run's processes. */
static const struct {
    const char *op, *processes;
    int status;
    const char *news;
} outcomes[] = {
    {"freeze", "frozen", KM_EXIT_YES, "its processes are frozen and its traffic is held"},
    {"freeze", "running", KM_EXIT_YES,
     "its traffic is held; its processes go on, as it has no cgroup freezer"},
    {"freeze", "untouched", KM_EXIT_YES,
     "its traffic is held; its processes go on, as they are not keymoat's"},
    {"freeze", "unknown", KM_EXIT_NO,
     "its traffic is held, but its launcher doesn't answer, so its processes may go on"},
    {"thaw", "running", KM_EXIT_YES, "it goes on"},
    {"thaw", "untouched", KM_EXIT_YES, "its traffic goes on"},
    {"thaw", "unknown", KM_EXIT_NO,
     "its traffic goes on, but its launcher doesn't answer, so its processes may still be frozen"},
    {"kill", "killed", KM_EXIT_YES, "it is killed"},
    {"kill", "unstarted", KM_EXIT_YES, "its command will not start"},
    {"kill", "untouched", KM_EXIT_YES, "its network is cut; its processes go on, as they are not keymoat's"},
    {"kill", "unknown", KM_EXIT_NO,
     "its network is cut, but its launcher doesn't answer, so its processes may go on"},
};

static KM_RESULT no_such_run(const km_arguments *arguments, km_error *err) {
    return km_fail(err, KM_E_NOT_FOUND, "there is no run %s; 'keymoat ps' lists %s",
                   arguments->operands.items[0],
                   arguments->socket_path != NULL ? "them" : "your lone runs, and with --socket a server's");
}

static KM_RESULT complete_id(const km_arguments *arguments, const char *prefix, char **id, km_error *err) {
    KM_AUTO(km_json_drop) json_t *members = km_must(json_pack("{s:s}", "prefix", prefix));
    KM_AUTO(km_operator_replies_drop) km_operator_replies replies = {0};
    KM_TRY(km_operator_ask(arguments, &(km_operator_request){.op = "ps", .members = members}, &replies, err));
    KM_AUTO(km_json_drop) json_t *runs = km_operator_gather(&replies, "runs");
    if (json_array_size(runs) > 1)
        return km_fail(err, KM_E_USAGE, "%zu runs begin with %s; give more of the id", json_array_size(runs),
                       prefix);
    *id = km_json_to_string(json_object_get(json_array_get(runs, 0), "run"));
    return *id != NULL ? KM_OK : no_such_run(arguments, err);
}

static KM_RESULT choose_run(const km_arguments *arguments, const char *op, char **id, km_error *err) {
    const char *given = arguments->operands.count == 1 ? arguments->operands.items[0] : "";
    size_t digits = strspn(given, "0123456789abcdef");
    if (digits == 0 || digits > RUN_ID_DIGITS || given[digits] != '\0')
        return km_fail(err, KM_E_USAGE,
                       "%s needs one run's id, or its first digits, as 'keymoat ps' shows it", op);
    if (digits < RUN_ID_DIGITS)
        return complete_id(arguments, given, id, err);
    *id = km_strdup(given);
    return KM_OK;
}

static KM_RESULT tell_outcome(const char *op, const char *id, const json_t *reply, int *status,
                              km_error *err) {
    const char *processes = json_string_value(json_object_get(reply, "processes"));
    if (!json_is_true(json_object_get(reply, "recorded")))
        km_say("the audit log cannot be written, so this %s is not on record", op);
    for (size_t i = 0; processes != NULL && i < KM_COUNT(outcomes); i++)
        if (strcmp(op, outcomes[i].op) == 0 && strcmp(processes, outcomes[i].processes) == 0) {
            printf("run %.*s: %s\n", (int)strspn(id, "0123456789abcdef"), id, outcomes[i].news);
            *status = outcomes[i].status;
            return KM_OK;
        }
    return km_fail(err, KM_E_CONTROL, "the proxy doesn't say what became of the run's processes");
}

static KM_RESULT ask(const km_arguments *arguments, const char *op, int *status, km_error *err) {
    KM_AUTO(km_free_drop) char *id = NULL;
    KM_TRY(choose_run(arguments, op, &id, err));
    KM_AUTO(km_json_drop) json_t *members = km_must(json_pack("{s:o}", "run", km_json_from_text(id)));
    KM_AUTO(km_operator_replies_drop) km_operator_replies replies = {0};
    km_operator_request request = {.op = op, .members = members, .ends_at_first_ok = true, .waits = true};
    KM_TRY(km_operator_ask(arguments, &request, &replies, err));
    const json_t *reply = json_array_get(replies.granted, 0);
    if (reply == NULL && replies.silent > 0)
        return km_fail(err, KM_E_CONTROL, "run %s is not among those that answered", id);
    return reply != NULL ? tell_outcome(op, id, reply, status, err) : no_such_run(arguments, err);
}

static int intervene(const km_arguments *arguments, const char *op) {
    int status = KM_EXIT_NO;
    km_error err;
    return km_failed(ask(arguments, op, &status, &err)) ? km_operator_complain(&err) : status;
}

static int freeze_run(const km_arguments *arguments) {
    return intervene(arguments, "freeze");
}

static int thaw_run(const km_arguments *arguments) {
    return intervene(arguments, "thaw");
}

static int kill_run(const km_arguments *arguments) {
    return intervene(arguments, "kill");
}

#define COMMON_DETAILS                                                                                       \
    "RUN is an id from 'keymoat ps', or its first digits. Says what was done once it has taken effect.\n"    \
    "Exits with 1 if there is no such run, it was refused, or the run's launcher didn't answer.\n"

const km_command km_command_freeze = {
    .name = "freeze",
    .operands = "RUN",
    .summary = "Hold a run's traffic and freeze its processes",
    .details = COMMON_DETAILS,
    .takes = KM_TAKES_OPERATOR,
    .usage_status = KM_EXIT_USAGE,
    .run = freeze_run,
};

const km_command km_command_thaw = {
    .name = "thaw",
    .operands = "RUN",
    .summary = "Let a frozen run go on",
    .details = "On a server, only an admin can thaw what the monitor or another user froze.\n" COMMON_DETAILS,
    .takes = KM_TAKES_OPERATOR,
    .usage_status = KM_EXIT_USAGE,
    .run = thaw_run,
};

const km_command km_command_kill = {
    .name = "kill",
    .operands = "RUN",
    .summary = "Cut a run's network and kill its sandbox",
    .details = "Its 'keymoat run' exits with 137, and the cause 'operator'.\n" COMMON_DETAILS,
    .takes = KM_TAKES_OPERATOR,
    .usage_status = KM_EXIT_USAGE,
    .run = kill_run,
};
