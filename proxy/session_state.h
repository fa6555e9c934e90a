/* The inside of a session, shared by session.c (its messages), session_life.c, session_run.c (a run's three
 * steps), session_reports.c (what comes between them) and session_errands.c (an operator's requests). */
#pragma once

#include "proxy/channel.h"
#include "proxy/key_loader.h"
#include "proxy/operate/errand.h"

/* A run's first record is written as it turns STARTED, and its last as it turns OVER. */
typedef enum { KM_RUN_NEW = 1, KM_RUN_OPENED = 2, KM_RUN_STARTED = 4, KM_RUN_OVER = 8 } km_run_stage;

typedef struct {
    km_worker *worker;
    km_resident resident;
    km_channel *channel;
    km_caller caller;
    bool is_lone_launcher, is_stranger, lacks_seat;
    km_stake seat;      /* among the connections that have no run */
    km_timer *deadline; /* NULL unless it is to be closed */
    km_errand *errands;

    km_run *run;
    km_run_stage stage;
    bool is_busy; /* with the step whose id follows */
    json_int_t id;
    km_key_loader loader;
    km_receipt receipt;
    km_error refusal; /* of `open`, while it is put on record; or of every request, for want of a seat */
    int status;       /* these two as `finish` gave them */
    char cause[32];
    const char *end_cause; /* NULL unless the proxy has ended the run */
    struct km_owed_reply *owed;
} km_session;

/* Either fails, or sees to it that a reply is sent. */
typedef km_status km_session_step(km_session *session, const json_t *request, km_fds *fds, km_error *err);

/* session.c */
json_t *km_reply_success(json_int_t id);
json_t *km_reply_failure(json_int_t id, const km_error *err);
/* Ends the step that is under way. Takes over the reply. */
void km_session_conclude(km_session *session, json_t *reply);
void km_session_on_message(void *owner, const json_t *request, km_fds *fds);

/* session_life.c */
void km_session_leave_if_idle(km_session *session);

/* session_errands.c */
KM_RESULT km_session_run_errand(km_session *session, const char *op, km_errand_step *begin,
                                const json_t *request, km_error *err);
void km_session_forget_errands(km_session *session);

/* session_run.c */
km_session_step km_session_open, km_session_start, km_session_finish;

/* session_reports.c */
KM_RESULT km_session_report(km_session *session, const char *op, const json_t *request, km_error *err);
void km_session_forget_reports(km_session *session);
