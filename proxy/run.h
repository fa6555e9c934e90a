/* A run: one sandbox's keys, CA, addresses, connections and audit chain. It shares none with another. */
#pragma once

#include "ca/ca.h"
#include "proxy/caller.h"
#include "proxy/denials.h"
#include "proxy/fleet.h"
#include "proxy/names.h"
#include "proxy/secrets/keyring.h"
#include "proxy/usage.h"
#include "proxy/wire/pool.h"
#include "proxy/wire/resolver.h"
#include "proxy/wishes.h"

typedef struct {
    /* Something that the user should hear now. */
    void (*on_notice)(void *owner, const char *message);
    /* The run has passed a limit and must be cut off. `cause` is a literal, as in the `exit` record. */
    void (*on_must_end)(void *owner, const char *cause, const char *message);
    /* Any other event for a launcher, which answers some with a report. Takes it over. */
    void (*on_question)(void *owner, json_t *event);
    /* May be NULL. Can the run go on under this task of a reloaded policy? If not, it is ended. */
    km_status (*on_reload)(void *owner, const km_policy *policy, const km_task *task, km_error *err);
} km_run_events;

typedef struct {
    uint64_t connections, requests, denied, sent, received;
} km_run_totals;

typedef struct {
    uint64_t amount;
    bool has_reached_cap;
} km_spending;

typedef struct {
    km_spending requests, upload;
} km_spendings;

/* Only a sandbox's processes are keymoat's to freeze and kill. */
typedef enum { KM_RUN_SANDBOX, KM_RUN_ATTACHED, KM_RUN_TOKEN, KM_RUN_KINDS } km_run_kind;

const char *km_run_kind_name(km_run_kind kind);

typedef struct km_run {
    km_worker *worker;
    const km_run_events *events;
    void *owner;
    char id[17];
    km_run_kind kind; /* its owner sets it */
    km_caller caller;
    struct km_run *prev, *next; /* among its worker's */

    /* As at launch. Its keys, its CA and its way upstream stay with these. */
    km_edition *edition;
    const km_policy *policy;
    const km_task *launch_task;
    /* In force. A reload replaces them, so no pointer into them may be kept across a wait. */
    km_edition *current;
    const km_task *task;
    km_wishes wishes;
    km_caps caps; /* the task's, lowered by the wishes */
    char *lapse;  /* NULL, or why it may not start or go on */

    km_seed seed;
    km_keyring keyring;
    km_stake locked_memory;
    struct km_needles *needles; /* what responses are searched for: the keyring, as of this version */
    uint64_t needles_version;
    struct km_supply *supplies;
    json_t *shown_files; /* for the plan, or NULL */
    km_buffer proxy_authorization, judge_authorization;
    km_ca *ca;
    SSL_CTX *tls; /* made when first needed */

    km_share share;
    km_names *names;
    km_resolver *resolver;
    km_pool *pool;
    km_pool *judge_pool; /* made when first needed */
    uint64_t fetches;
    struct km_stock *stock; /* NULL until a package is asked for */
    struct km_inlet *inlets;
    struct km_connection *connections;
    struct km_exchange *exchanges;
    bool is_winding_up; /* its connections end as soon as they can */
    bool finds_owners;  /* the launcher says who opened a connection */
    unsigned open_questions;
    unsigned pending_approvals;

    km_spendings own_spendings, *spent; /* the runs of one token share theirs */
    struct km_signals *signals;
    struct km_restraint *restraint;
    km_hold hold; /* on while the sandbox is frozen, or about to be frozen or killed */

    struct km_desk *desk; /* of approvals */
    struct km_notifier *notifier;
    bool takes_no_approvals, takes_no_notifications;

    km_mask *mask;
    km_chain *chain;
    km_denials denials;
    km_run_totals totals;
    km_usage usage;
    km_task_meters *meters;
    json_t *listing; /* what `ps` shows of its launch, or NULL */
    uint64_t started_ms, usage_recorded_ms;
    uint64_t log_day_start_ms, log_day_start_bytes;
    km_job log_cap_job;
    km_timer *checkpoint_timer; /* while one is due */
    km_timer *wind_down_timer;
    uint64_t wind_down_end_ms;
    km_job *after_wind_down;
    unsigned notices;
    bool has_started; /* its first record is committed */
    bool has_ended;   /* and its last */
    bool has_told_of_log_failure;
} km_run;

typedef struct {
    const km_task *task;      /* of the worker's edition */
    const char *tool, *trace; /* as the launcher gave them, or NULL */
    km_caller caller;
    bool is_unlisted; /* as the house is: no operator sees it, and no drain waits for it */
} km_run_subject;

/* The run has no keys and no network yet. */
KM_RESULT km_run_new(km_worker *worker, const km_run_subject *subject, const km_run_events *events,
                     void *owner, km_run **out, km_error *err);
/* For a sandbox that has ended. A command may send on a relayed connection and exit, trusting the kernel to
 * deliver, so that gets a little time. Then the run is stopped, and `then` runs once no supply is busy and
 * the `notify` hook has had its last call. A later call replaces `then`. */
void km_run_wind_down(km_run *run, km_job *then);
/* Cuts its network for good. What was under way gets its closing records. */
void km_run_stop(km_run *run);
/* The same for a sandbox that is about to be killed. Nothing more is sent, and its connections fall silent
 * rather than break, so that no process in it wakes to act on the error. */
void km_run_cut_off(km_run *run);
/* Has its owner end it, or keeps it from starting. `cause` is a literal, as in the `exit` record. */
void km_run_lapse(km_run *run, const char *cause, const char *message);
bool km_run_is_stopped(const km_run *run);
/* For one that is over, or can never start: no operator sees it any more, and no drain waits for it. */
void km_run_unlist(km_run *run);
/* No supply may be busy. */
void km_run_free(km_run *run);

/* A few are passed on; after that the log has them. */
void km_run_notice(km_run *run, const char *message);
