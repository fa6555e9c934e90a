/* keymoat approve, and keymoat deny */
#include "base/memory.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/operator.h"
#include "cli/pending_text.h"

static void tell(const json_t *reply, const char *id, const char *done) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_buffer_format(&text, "%s %s: ", done, id);
    km_pending_add_value(json_object_get(reply, "summary"), &text);
    if (json_object_get(reply, "scope") != NULL) {
        km_buffer_format(&text, "\n%s for the rest of run ", done);
        km_pending_add_value(json_object_get(reply, "run"), &text);
        km_buffer_add_text(&text, ": ");
        km_pending_add_value(json_object_get(reply, "scope"), &text);
    }
    const json_t *covered = json_object_get(reply, "covered");
    for (size_t i = 0; i < json_array_size(covered); i++) {
        km_buffer_format(&text, "\n%s with it: ", done);
        km_pending_add_value(json_array_get(covered, i), &text);
    }
    puts(km_buffer_text(&text));
}

static int answer(const km_arguments *arguments, const char *op, const char *done) {
    if (arguments->operands.count != 1) {
        km_say("%s needs one id, which 'keymoat pending' shows", op);
        return KM_EXIT_USAGE;
    }
    const char *id = arguments->operands.items[0];
    KM_AUTO(km_json_drop)
    json_t *members =
        km_must(json_pack("{s:o, s:b}", "approval", km_json_from_text(id), "for_run", arguments->is_for_run));
    KM_AUTO(km_operator_replies_drop) km_operator_replies replies = {0};
    km_operator_request request = {.op = op, .members = members, .ends_at_first_ok = true};
    km_error err;
    if (km_failed(km_operator_ask(arguments, &request, &replies, &err)))
        return km_operator_complain(&err);
    if (json_array_size(replies.granted) > 0) {
        tell(json_array_get(replies.granted, 0), id, done);
        return KM_EXIT_YES;
    }
    km_say(replies.silent > 0 ? "no run that answered has the approval %s" : KM_NOT_PENDING, id);
    return KM_EXIT_NO;
}

static int approve(const km_arguments *arguments) {
    return answer(arguments, "approve", "approved");
}

static int deny(const km_arguments *arguments) {
    return answer(arguments, "deny", "denied");
}

#define DETAILS                                                                                              \
    "Only an admin of the server at --socket may, or else the user of a lone run. With --for-run the\n"      \
    "answer also covers the scope that 'keymoat pending' shows, until that run ends. Exits with 0 once\n"    \
    "the answer is in the log, and with 1 if ID is not pending or you may not answer.\n"

const km_command km_command_approve = {
    .name = "approve",
    .operands = "ID",
    .summary = "Let a pending request, connection or command go ahead",
    .details = DETAILS,
    .takes = KM_TAKES_OPERATOR | KM_TAKES_FOR_RUN,
    .usage_status = KM_EXIT_USAGE,
    .run = approve,
};

const km_command km_command_deny = {
    .name = "deny",
    .operands = "ID",
    .summary = "Refuse a pending request, connection or command",
    .details = DETAILS,
    .takes = KM_TAKES_OPERATOR | KM_TAKES_FOR_RUN,
    .usage_status = KM_EXIT_USAGE,
    .run = deny,
};
