#include "proxy/session.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "proxy/channel.h"
#include "proxy/inlet.h"
#include "proxy/key_loader.h"
#include "proxy/milestones.h"
#include "proxy/plan.h"
#include "proxy/record.h"

/* A run's first record is written as it turns STARTED, and its last as it turns OVER. */
typedef enum { NEW = 1, OPENED = 2, STARTED = 4, OVER = 8 } run_stage;

typedef struct {
    km_worker *worker;
    km_channel *channel;
    km_run *run;
    run_stage stage;
    bool is_busy; /* with the request whose id follows */
    json_int_t id;
    km_key_loader loader;
    km_receipt receipt;
    int status; /* these two as `finish` gave them */
    char cause[32];
} km_session;

static json_t *failure_of(json_int_t id, const km_error *err) {
    return json_pack("{s:I, s:b, s:s, s:o}", "id", id, "ok", false, "code", km_code_name(err->code),
                     "message", km_json_from_bytes(km_slice_of(err->reason)));
}

static void fail_request(km_session *session, const km_error *err) {
    session->is_busy = false;
    km_channel_send(session->channel, failure_of(session->id, err));
}

static json_t *new_reply(km_session *session) {
    session->is_busy = false;
    return km_must(json_pack("{s:I, s:b}", "id", session->id, "ok", true));
}

static void send_event(km_session *session, const char *event, const char *message) {
    km_channel_send(session->channel, json_pack("{s:s, s:o}", "event", event, "message",
                                                km_json_from_bytes(km_slice_of(message))));
}

static void on_notice(void *owner, const char *message) {
    send_event(owner, "notice", message);
}

static void on_must_end(void *owner, const char *message) {
    km_session *session = owner;
    if (session->stage != STARTED || km_run_is_stopped(session->run))
        return;
    km_run_stop(session->run);
    km_run_record(session->run, "cap");
    km_record_text(session->run->chain, "reason", km_slice_of(message));
    km_run_commit(session->run, NULL);
    send_event(session, "end", message);
}

static void on_keys_loaded(km_key_loader *loader, const km_error *failure) {
    km_session *session = KM_OWNER(loader, km_session, loader);
    if (failure != NULL) {
        fail_request(session, failure);
        return;
    }
    KM_AUTO(km_json_drop) json_t *reply = new_reply(session);
    km_error err;
    if (km_failed(km_plan_describe(session->run, reply, &err))) {
        fail_request(session, &err);
        return;
    }
    session->stage = OPENED;
    km_channel_send(session->channel, json_incref(reply));
}

static KM_RESULT open_run(km_session *session, const json_t *request, km_fds *fds, km_error *err) {
    (void)fds;
    static const km_run_events events = {on_notice, on_must_end};
    KM_AUTO(km_free_drop) char *task = km_json_to_string(json_object_get(request, "task"));
    KM_AUTO(km_free_drop) char *trace = km_json_to_string(json_object_get(request, "trace"));
    if (task == NULL)
        return km_fail(err, KM_E_CONTROL, "open names no task");
    session->stage = OVER; /* unless the plan is sent */
    KM_TRY(km_run_new(session->worker, task, trace, &events, session, &session->run, err));
    session->loader = (km_key_loader){.run = session->run, .on_done = on_keys_loaded};
    km_key_loader_start(&session->loader);
    return KM_OK;
}

static void on_start_recorded(km_job *job) {
    km_session *session = KM_OWNER(job, km_session, receipt.job);
    if (session->receipt.state != KM_RECEIPT_WRITTEN) {
        session->stage = OPENED;
        fail_request(session, &session->worker->journal.failure);
        return;
    }
    km_inlets_open(session->run);
    km_channel_send(session->channel, new_reply(session));
}

static KM_RESULT take_sockets(km_run *run, const json_t *roles, km_fds *fds, km_error *err) {
    if (run->inlets != NULL || fds->count == 0 || json_array_size(roles) != fds->count)
        return km_fail(err, KM_E_CONTROL, "start comes once, with a descriptor for each of its sockets");
    for (size_t i = 0; i < fds->count; i++) {
        const char *role = json_string_value(json_array_get(roles, i));
        KM_TRY(km_inlet_add(run, role != NULL ? role : "", km_fd_take(&fds->items[i]), err));
    }
    return KM_OK;
}

static KM_RESULT start_run(km_session *session, const json_t *request, km_fds *fds, km_error *err) {
    KM_TRY(take_sockets(session->run, json_object_get(request, "sockets"), fds, err));
    session->receipt.job.run = on_start_recorded;
    KM_TRY(km_milestone_start(session->run, request, &session->receipt, err));
    session->stage = STARTED;
    return KM_OK;
}

static void send_summary(km_session *session) {
    json_t *reply = new_reply(session);
    km_denials_report(&session->run->denials, session->run->mask, reply);
    km_channel_send(session->channel, reply);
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
    if (session->stage == STARTED)
        km_milestone_exit(session->run, session->status, session->cause, &session->receipt);
    else
        send_summary(session);
    session->stage = OVER;
}

static KM_RESULT finish_run(km_session *session, const json_t *request, km_fds *fds, km_error *err) {
    (void)fds;
    const json_t *status = json_object_get(request, "status");
    const char *cause = json_string_value(json_object_get(request, "cause"));
    if (!json_is_integer(status) || json_integer_value(status) < 0 || json_integer_value(status) > 255 ||
        cause == NULL)
        return km_fail(err, KM_E_CONTROL, "finish needs a status and a cause");
    session->status = (int)json_integer_value(status);
    snprintf(session->cause, sizeof session->cause, "%s", cause);
    session->receipt.job.run = on_wound_down;
    km_run_wind_down(session->run, &session->receipt.job);
    return KM_OK;
}

/* Each either fails, or sees to it that a reply is sent. */
static const struct {
    const char *name;
    unsigned stages;
    km_status (*begin)(km_session *session, const json_t *request, km_fds *fds, km_error *err);
} operations[] = {
    {"open", NEW, open_run}, {"start", OPENED, start_run}, {"finish", OPENED | STARTED, finish_run}};

static KM_RESULT dispatch(km_session *session, const json_t *request, km_fds *fds, km_error *err) {
    const char *name = json_string_value(json_object_get(request, "op"));
    if (json_integer_value(json_object_get(request, "v")) != KM_CONTROL_VERSION)
        return km_fail(err, KM_E_CONTROL, "this proxy speaks version %d of the control protocol",
                       KM_CONTROL_VERSION);
    for (size_t i = 0; name != NULL && i < KM_COUNT(operations); i++) {
        if (strcmp(name, operations[i].name) != 0)
            continue;
        if (session->is_busy || (operations[i].stages & session->stage) == 0)
            return km_fail(err, KM_E_CONTROL, "%s is out of turn", name);
        session->is_busy = true;
        session->id = json_integer_value(json_object_get(request, "id"));
        km_status status = operations[i].begin(session, request, fds, err);
        session->is_busy = session->is_busy && !km_failed(status);
        return status;
    }
    return km_fail(err, KM_E_CONTROL, "there is no such op");
}

static void on_message(void *owner, const json_t *request, km_fds *fds) {
    km_session *session = owner;
    km_error err;
    if (km_failed(dispatch(session, request, fds, &err)))
        km_channel_send(session->channel,
                        failure_of(json_integer_value(json_object_get(request, "id")), &err));
    km_fds_drop(fds);
}

static void on_closed(void *owner) {
    km_session *session = owner;
    km_key_loader_cancel(&session->loader);
    km_job_cancel(&session->receipt.job);
    if (session->run != NULL) {
        km_run_stop(session->run);
        if (session->stage == STARTED)
            km_milestone_exit(session->run, -1, "launcher-lost", NULL);
        km_run_free(session->run);
    }
    km_channel_free(session->channel);
    free(session);
}

KM_RESULT km_session_begin(km_worker *worker, int socket, km_error *err) {
    static const km_channel_events events = {on_message, on_closed};
    km_session *session = KM_NEW(km_session);
    *session = (km_session){.worker = worker, .stage = NEW};
    km_status status = km_channel_new(&worker->loop, socket, &events, session, &session->channel, err);
    if (km_failed(status))
        free(session);
    return status;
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
    json_t *reply = km_must(failure_of(json_integer_value(json_object_get(request, "id")), why));
    if (km_failed(km_message_send(socket, reply, NULL, &err)))
        km_say("%s", why->reason);
}
