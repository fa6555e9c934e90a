/* A run's three steps, `open`, `start` and `finish`, and the events that it sends meanwhile. */
#include <stdio.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/memory.h"
#include "proxy/admission.h"
#include "proxy/attached.h"
#include "proxy/house.h"
#include "proxy/inlet.h"
#include "proxy/milestones.h"
#include "proxy/plan.h"
#include "proxy/record.h"
#include "proxy/review.h"
#include "proxy/session_state.h"
#include "proxy/wire/stream.h"

static void fail_request(km_session *session, const km_error *err) {
    km_session_conclude(session, km_reply_failure(session->id, err));
}

static void send_event(km_session *session, const char *event, const char *message) {
    km_channel_send(session->channel, json_pack("{s:s, s:o}", "event", event, "message",
                                                km_json_from_bytes(km_slice_of(message))));
}

static void on_notice(void *owner, const char *message) {
    send_event(owner, "notice", message);
}

static void send_end(km_session *session, const char *message) {
    km_channel_send(session->channel, json_pack("{s:s, s:s, s:o}", "event", "end", "cause",
                                                session->end_cause, "message", km_json_from_text(message)));
}

/* One that has not started hears of it when it tries to. */
static void on_must_end(void *owner, const char *cause, const char *message) {
    km_session *session = owner;
    if (session->end_cause != NULL || (session->stage != KM_RUN_STARTED && session->run->lapse == NULL))
        return;
    session->end_cause = cause;
    if (session->stage != KM_RUN_STARTED)
        return;
    send_end(session, message);
    km_run_cut_off(session->run);
    if (session->run->kind == KM_RUN_ATTACHED) /* its processes live on, and would wait for good */
        km_stream_close_silent(&session->run->share);
}

static void on_question(void *owner, json_t *event) {
    const km_session *session = owner;
    km_channel_send(session->channel, event);
}

static KM_RESULT check_controls(void *owner, const km_policy *policy, const km_task *task, km_error *err) {
    (void)policy;
    const km_session *session = owner;
    return session->run->kind == KM_RUN_ATTACHED ? km_attached_check(session->run, task, err) : KM_OK;
}

static void on_keys_loaded(km_key_loader *loader, const km_error *failure) {
    km_session *session = KM_OWNER(loader, km_session, loader);
    if (failure != NULL) {
        fail_request(session, failure);
        return;
    }
    KM_AUTO(km_json_drop) json_t *reply = km_reply_success(session->id);
    km_error err;
    if (km_failed(km_plan_describe(session->run, reply, &err))) {
        fail_request(session, &err);
        return;
    }
    session->stage = KM_RUN_OPENED;
    km_channel_limit(session->channel, KM_CONTROL_MAX_BYTES);
    km_session_conclude(session, json_incref(reply));
}

static void on_refusal_recorded(km_job *job) {
    km_session *session = KM_OWNER(job, km_session, receipt.job);
    json_t *reply = km_reply_failure(session->id, &session->refusal);
    json_object_set_new(reply, "run", json_string(session->run->id));
    km_denials_report(&session->run->denials, session->run->mask, reply);
    km_session_conclude(session, reply);
}

static KM_RESULT admit(const km_session *session, const char *task, km_error *err) {
    if (!session->worker->fleet->is_shared && !session->is_lone_launcher)
        return km_fail(err, KM_E_CALLER_NOT_ALLOWED, "this socket is a lone run's, and takes no other run");
    return km_run_admit(session->worker, &session->caller, "open", task, err);
}

static KM_RESULT take_wishes(km_run *run, const json_t *request, km_error *err) {
    km_status status = km_wishes_read(request, run->task, &run->wishes, err);
    if (status.code == KM_E_CALLER_NOT_ALLOWED)
        km_house_note_refusal(run->worker, &run->caller, "open", run->task->name, err);
    run->caps = km_wishes_lower(&run->wishes, &run->task->caps);
    return status;
}

static bool is_unread(const json_t *request, const char *name, const char *text) {
    const json_t *member = json_object_get(request, name);
    return text == NULL && member != NULL && !json_is_null(member);
}

KM_RESULT km_session_open(km_session *session, const json_t *request, km_fds *fds, km_error *err) {
    (void)fds;
    static const km_run_events events = {.on_notice = on_notice,
                                         .on_must_end = on_must_end,
                                         .on_question = on_question,
                                         .on_reload = check_controls};
    const km_policy *policy = session->worker->edition->policy;
    KM_AUTO(km_free_drop) char *name = km_json_to_string(json_object_get(request, "task"));
    KM_AUTO(km_free_drop) char *tool = km_json_to_string(json_object_get(request, "tool"));
    KM_AUTO(km_free_drop) char *trace = km_json_to_string(json_object_get(request, "trace"));
    if (name == NULL)
        return km_fail(err, KM_E_CONTROL, "open names no task");
    const json_t *attached = json_object_get(request, "attached");
    if (is_unread(request, "tool", tool) || is_unread(request, "trace", trace) ||
        (attached != NULL && !json_is_boolean(attached)))
        return km_fail(err, KM_E_CONTROL, "open has a member of the wrong type");
    session->stage = KM_RUN_OVER; /* unless the plan is sent */
    KM_TRY(admit(session, name, err));
    km_run_subject subject = {.tool = tool, .trace = trace, .caller = session->caller};
    km_status scoped = km_policy_scope(policy, name, tool, &subject.task, err);
    if (scoped.code == KM_E_NO_SCOPE)
        session->refusal = *err;
    else
        KM_TRY(scoped);
    KM_TRY(km_run_new(session->worker, &subject, &events, session, &session->run, err));
    session->run->kind = json_is_true(attached) ? KM_RUN_ATTACHED : KM_RUN_SANDBOX;
    km_stake_close(&session->seat);
    km_channel_expect_fds(session->channel, KM_MAX_INLETS);
    if (!km_failed(scoped)) {
        KM_TRY(take_wishes(session->run, request, err));
        KM_TRY(check_controls(session, policy, subject.task, err));
        session->loader = (km_key_loader){.run = session->run, .on_done = on_keys_loaded};
        km_key_loader_start(&session->loader);
    } else {
        session->receipt.job.run = on_refusal_recorded;
        km_milestone_no_scope(session->run, tool, &session->refusal, &session->receipt);
    }
    return KM_OK;
}

static void on_start_recorded(km_job *job) {
    km_session *session = KM_OWNER(job, km_session, receipt.job);
    if (session->receipt.state != KM_RECEIPT_WRITTEN) {
        session->stage = KM_RUN_OPENED;
        fail_request(session, &session->worker->journal.failure);
        return;
    }
    km_inlets_open(session->run);
    km_session_conclude(session, km_reply_success(session->id));
}

static KM_RESULT take_sockets(km_run *run, const json_t *roles, km_fds *fds, km_error *err) {
    if (run->inlets != NULL || fds->count == 0 || json_array_size(roles) != fds->count)
        return km_fail(err, KM_E_CONTROL, "start comes once, with a descriptor for each of its sockets");
    if (fds->count > KM_MAX_INLETS)
        return km_fail(err, KM_E_CONTROL, "a run may have %d sockets", KM_MAX_INLETS);
    for (size_t i = 0; i < fds->count; i++) {
        const char *role = json_string_value(json_array_get(roles, i));
        KM_TRY(km_inlet_add(run, role != NULL ? role : "", km_fd_take(&fds->items[i]), err));
    }
    return KM_OK;
}

KM_RESULT km_session_start(km_session *session, const json_t *request, km_fds *fds, km_error *err) {
    km_channel_expect_fds(session->channel, 0);
    if (session->run->lapse != NULL)
        send_end(session, session->run->lapse);
    KM_TRY(take_sockets(session->run, json_object_get(request, "sockets"), fds, err));
    session->receipt.job.run = on_start_recorded;
    KM_TRY(km_milestone_start(session->run, request, &session->receipt, err));
    km_run_record_early_reload(session->run);
    if (session->run->kind == KM_RUN_ATTACHED)
        km_attached_record_skipped(session->run);
    session->stage = KM_RUN_STARTED;
    session->run->finds_owners = json_is_true(json_object_get(request, "finds_owners"));
    return KM_OK;
}

/* A shared proxy would refuse those options. */
static void drop_options(const json_t *denials) {
    for (size_t i = 0; i < json_array_size(denials); i++)
        json_object_del(json_array_get(denials, i), "option");
}

static void send_summary(km_session *session) {
    json_t *reply = km_reply_success(session->id);
    const km_run_totals *totals = &session->run->totals;
    json_object_set_new(reply, "totals",
                        json_pack("{s:I, s:I, s:I, s:I, s:I}", "connections", (json_int_t)totals->connections,
                                  "requests", (json_int_t)totals->requests, "denied",
                                  (json_int_t)totals->denied, "sent", (json_int_t)totals->sent, "received",
                                  (json_int_t)totals->received));
    km_denials_report(&session->run->denials, session->run->mask, reply);
    if (session->worker->fleet->is_shared)
        drop_options(json_object_get(reply, "denials"));
    km_session_conclude(session, reply);
}

static void on_exit_recorded(km_job *job) {
    km_session *session = KM_OWNER(job, km_session, receipt.job);
    if (session->receipt.state == KM_RECEIPT_WRITTEN)
        send_summary(session);
    else
        fail_request(session, &session->worker->journal.failure);
}

static void on_wound_down(km_job *job) {
    km_session *session = KM_OWNER(job, km_session, receipt.job);
    job->run = on_exit_recorded;
    bool has_started = session->stage == KM_RUN_STARTED;
    session->stage = KM_RUN_OVER;
    if (has_started && session->end_cause != NULL && km_is_commands_own_end(session->cause))
        km_milestone_exit(session->run, km_status_of_end(session->end_cause), session->end_cause,
                          &session->receipt);
    else if (has_started)
        km_milestone_exit(session->run, session->status, session->cause, &session->receipt);
    else
        send_summary(session);
}

KM_RESULT km_session_finish(km_session *session, const json_t *request, km_fds *fds, km_error *err) {
    (void)fds;
    const json_t *status = json_object_get(request, "status");
    const char *cause = json_string_value(json_object_get(request, "cause"));
    if (!json_is_integer(status) || json_integer_value(status) < 0 || json_integer_value(status) > 255 ||
        cause == NULL)
        return km_fail(err, KM_E_CONTROL, "finish needs a status and a cause");
    session->status = (int)json_integer_value(status);
    snprintf(session->cause, sizeof session->cause, "%s", cause);
    km_usage_read(&session->run->usage, json_object_get(request, "usage"));
    session->receipt.job.run = on_wound_down;
    km_run_wind_down(session->run, &session->receipt.job);
    return KM_OK;
}
