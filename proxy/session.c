#include "proxy/session.h"

#include "base/memory.h"
#include "base/text.h"
#include "proxy/reports/report.h"
#include "proxy/session_state.h"

json_t *km_reply_success(json_int_t id) {
    return km_must(json_pack("{s:I, s:b}", "id", id, "ok", true));
}

json_t *km_reply_failure(json_int_t id, const km_error *err) {
    return km_must(json_pack("{s:I, s:b, s:s, s:o}", "id", id, "ok", false, "code", km_code_name(err->code),
                             "message", km_json_from_text(err->reason)));
}

void km_session_conclude(km_session *session, json_t *reply) {
    session->is_busy = false;
    if (session->stage == KM_RUN_OVER && session->run != NULL) /* its caller may stay connected */
        km_run_unlist(session->run);
    km_channel_send(session->channel, reply);
}

static const struct {
    const char *name;
    unsigned stages;
    km_session_step *begin;
} steps[] = {{"open", KM_RUN_NEW, km_session_open},
             {"start", KM_RUN_OPENED, km_session_start},
             {"finish", KM_RUN_OPENED | KM_RUN_STARTED, km_session_finish}};

/* `thaw` is both a launcher's report and an operator's op. */
static bool is_report(const km_session *session, const char *op) {
    return session->run != NULL && km_report_find(op) != NULL;
}

static KM_RESULT dispatch(km_session *session, const json_t *request, km_fds *fds, km_error *err) {
    const char *name = json_string_value(json_object_get(request, "op"));
    if (json_integer_value(json_object_get(request, "v")) != KM_CONTROL_VERSION)
        return km_fail(err, KM_E_CONTROL, "this proxy speaks version %d of the control protocol",
                       KM_CONTROL_VERSION);
    if (session->lacks_seat)
        return km_fail(err, session->refusal.code, "%s", session->refusal.reason);
    for (size_t i = 0; name != NULL && i < KM_COUNT(steps); i++) {
        if (strcmp(name, steps[i].name) != 0)
            continue;
        if (session->is_busy || (steps[i].stages & session->stage) == 0)
            return km_fail(err, KM_E_CONTROL, "%s is out of turn", name);
        session->is_busy = true;
        session->id = json_integer_value(json_object_get(request, "id"));
        if (km_failed(steps[i].begin(session, request, fds, err)))
            km_session_conclude(session, km_reply_failure(session->id, err));
        return KM_OK;
    }
    km_errand_step *begin = name != NULL ? km_op_find(name, &name) : NULL;
    if (begin != NULL && !is_report(session, name))
        return km_session_run_errand(session, name, begin, request, err);
    return km_session_report(session, name != NULL ? name : "", request, err);
}

void km_session_on_message(void *owner, const json_t *request, km_fds *fds) {
    km_session *session = owner;
    km_error err;
    if (km_failed(dispatch(session, request, fds, &err)))
        km_channel_send(session->channel,
                        km_reply_failure(json_integer_value(json_object_get(request, "id")), &err));
    km_fds_drop(fds);
}

void km_session_refuse(int socket, const km_error *why) {
    KM_AUTO(km_inbox_drop) km_inbox inbox = {0};
    KM_AUTO(km_json_drop) json_t *request = NULL;
    km_error err;
    while (request == NULL)
        if (km_failed(km_inbox_fill(&inbox, socket, &err)) ||
            km_failed(km_inbox_take(&inbox, &request, &err)))
            return;
    KM_AUTO(km_json_drop)
    json_t *reply = km_reply_failure(json_integer_value(json_object_get(request, "id")), why);
    if (km_failed(km_message_send(socket, reply, NULL, &err)))
        km_say("%s", why->reason);
}
