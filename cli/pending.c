/* keymoat pending */
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/operator.h"
#include "cli/pending_text.h"

/* Adds the entries of the replies to `entries`, and the ids of those that were left out to `more`. */
static KM_RESULT ask(const km_arguments *arguments, const char *id, json_t *entries, json_t *more,
                     bool *is_whole, km_error *err) {
    KM_AUTO(km_json_drop) json_t *members = km_must(json_pack("{s:o*}", "approval", km_json_from_text(id)));
    KM_AUTO(km_operator_replies_drop) km_operator_replies replies = {0};
    KM_TRY(km_operator_ask(arguments, &(km_operator_request){.op = "pending", .members = members}, &replies,
                           err));
    for (size_t i = 0; i < json_array_size(replies.granted); i++) {
        const json_t *reply = json_array_get(replies.granted, i);
        json_array_extend(entries, json_object_get(reply, "pending"));
        json_array_extend(more, json_object_get(reply, "more"));
    }
    *is_whole = *is_whole && replies.silent == 0;
    return KM_OK;
}

static KM_RESULT gather(const km_arguments *arguments, json_t *entries, bool *is_whole, km_error *err) {
    const km_strings *ids = &arguments->operands;
    if (ids->count > 1)
        return km_fail(err, KM_E_USAGE, "pending takes one id, or none");
    KM_AUTO(km_json_drop) json_t *more = km_must(json_array());
    KM_TRY(ask(arguments, ids->count > 0 ? ids->items[0] : NULL, entries, more, is_whole, err));
    for (size_t i = 0, count = json_array_size(more); i < count; i++)
        KM_TRY(ask(arguments, json_string_value(json_array_get(more, i)), entries, more, is_whole, err));
    return KM_OK;
}

/* Behind a pager, it is standard error that tells. 0 if there is no terminal. */
static size_t terminal_columns(void) {
    struct winsize size = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 && ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0)
        return 0;
    return size.ws_col;
}

static int list(const km_arguments *arguments) {
    KM_AUTO(km_json_drop) json_t *entries = km_must(json_array());
    bool is_whole = true;
    km_error err;
    if (km_failed(gather(arguments, entries, &is_whole, &err)))
        return km_operator_complain(&err);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        KM_AUTO(km_buffer_drop) km_buffer text = {0};
        if (i > 0 && !arguments->wants_json)
            km_buffer_add_byte(&text, '\n');
        if (arguments->wants_json)
            km_pending_add_json(json_array_get(entries, i), &text);
        else
            km_pending_add_text(json_array_get(entries, i), terminal_columns(), &text);
        fputs(km_buffer_text(&text), stdout);
    }
    if (json_array_size(entries) == 0 && arguments->operands.count > 0) {
        km_say(KM_NOT_PENDING, arguments->operands.items[0]);
        return KM_EXIT_NO;
    }
    if (json_array_size(entries) == 0 && !arguments->wants_json && is_whole)
        km_say("nothing is pending");
    return is_whole ? KM_EXIT_YES : KM_EXIT_NO;
}

const km_command km_command_pending = {
    .name = "pending",
    .operands = "[ID]",
    .summary = "Show the requests, connections and commands that wait for approval",
    .details =
        "Asks the server at --socket, or else all of your lone runs. An admin sees every run's, and anyone\n"
        "else their own. With --json each is one object on a line. Exits with 1 if ID is not pending.\n",
    .takes = KM_TAKES_OPERATOR | KM_TAKES_JSON,
    .usage_status = KM_EXIT_USAGE,
    .run = list,
};
