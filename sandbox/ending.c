#include "sandbox/ending.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "sandbox/summary.h"
#include "sandbox/terminal/console.h"

static void overrule(km_run_end *end, km_outcome outcome, char *explanation) {
    free(end->explanation);
    end->explanation = explanation;
    end->outcome = outcome;
    km_console_say("%s", explanation);
}

void km_run_end_fail(km_run_end *end, const km_error *why) {
    overrule(end, KM_OUTCOME_FAILURE(KM_EXIT_NO_SANDBOX), km_strdup(why->reason));
}

/* A run whose end is not on record has failed. */
static void finish(km_proxy_link *proxy, km_run_end *end) {
    if (proxy->is_broken) {
        end->outcome = KM_OUTCOME_FAILURE(KM_EXIT_NO_SANDBOX);
        return;
    }
    json_t *members = km_must(json_pack("{s:i, s:s, s:O*}", "status", end->outcome.status, "cause",
                                        end->outcome.cause, "usage", end->usage));
    km_error err;
    if (km_failed(km_proxy_ask(proxy, "finish", members, NULL, KM_REPLY_MS, &end->summary, &err))) {
        km_error_prefix(&err, "cannot record the end of the run");
        km_run_end_fail(end, &err);
    } else if (proxy->end_reason != NULL && km_is_commands_own_end(end->outcome.cause)) {
        overrule(end, km_outcome_of_end(proxy), km_format("the proxy ended the run: %s", proxy->end_reason));
    }
}

int km_ending_record(km_proxy_link *proxy, km_run_end *end, km_result_file *result) {
    finish(proxy, end);
    return km_result_write(result, &(km_result){end->run_id, end->outcome.status, end->outcome.cause,
                                                end->explanation, end->summary, end->usage});
}

void km_ending_tell(const km_run_end *end) {
    km_console_close();
    if (!end->is_quiet)
        km_summary_say(end->summary, end->explanation);
    if (!end->is_quiet && end->outcome.status != 0)
        km_summary_say_hidden(end->summary);
    if (end->learn_command != NULL && end->run_id != NULL) {
        km_say("WARNING: under --learn, this run could reach any public host and run any command");
        km_say("for a policy that allows only what it did: %s --run %s", end->learn_command, end->run_id);
    }
}

int km_ending_refused(const json_t *reply, const km_error *why, km_result_file *result) {
    km_say("%s", why->reason);
    if (why->code != KM_E_NO_SCOPE)
        return km_result_write_failure(result, why->reason);
    return km_result_write(result, &(km_result){.run = json_string_value(json_object_get(reply, "run")),
                                                .status = KM_EXIT_CANNOT_RUN,
                                                .cause = "denied",
                                                .explanation = why->reason,
                                                .summary = reply});
}

void km_run_end_drop(km_run_end *end) {
    free(end->explanation);
    json_decref(end->usage);
    json_decref(end->summary);
}
