/* Takes an operator's requests, and answers each when its errand is done. */
#include <utlist.h>

#include "proxy/house.h"
#include "proxy/session_state.h"

enum { MAX_ERRANDS = 16 };

static void on_finished(void *owner, km_errand *errand) {
    km_session *session = owner;
    json_int_t id = json_integer_value(json_object_get(errand->request, "id"));
    json_t *reply =
        errand->failure.code != KM_E_NONE ? km_reply_failure(id, &errand->failure) : km_reply_success(id);
    if (errand->failure.code == KM_E_NONE)
        json_object_update_missing(reply, errand->reply);
    DL_DELETE(session->errands, errand);
    km_channel_send(session->channel, reply);
    km_session_leave_if_idle(session);
}

static KM_RESULT check_caller(const km_session *session, km_error *err) {
    const km_caller *caller = &session->caller;
    if (!caller->is_outside)
        return km_fail(err, KM_E_CALLER_NOT_ALLOWED,
                       "an operator must be in the proxy's own network namespace, and not in a sandbox");
    if (km_accounts_name_of(session->worker->edition->accounts, caller->uid) == NULL)
        return km_fail(err, KM_E_CALLER_NOT_ALLOWED,
                       "the policy names user %s in neither 'users' nor 'admins'", caller->name);
    return KM_OK;
}

KM_RESULT km_session_run_errand(km_session *session, const char *op, km_errand_step *begin,
                                const json_t *request, km_error *err) {
    if (km_failed(check_caller(session, err))) {
        km_house_note_refusal(session->worker, &session->caller, op, NULL, err);
        return (km_status){err->code};
    }
    size_t count = 0;
    km_errand *errand = NULL;
    DL_COUNT(session->errands, errand, count);
    if (count == MAX_ERRANDS)
        return km_fail(err, KM_E_RATE_LIMITED, "a connection may have %d such requests under way",
                       MAX_ERRANDS);
    errand = km_errand_new(session->worker, &session->caller, op, request);
    errand->on_finished = on_finished;
    errand->owner = session;
    DL_APPEND(session->errands, errand);
    begin(errand);
    return KM_OK;
}

void km_session_forget_errands(km_session *session) {
    for (km_errand *errand = session->errands; errand != NULL; errand = errand->next)
        errand->on_finished = NULL;
    session->errands = NULL;
}
