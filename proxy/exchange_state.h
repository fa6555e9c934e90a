/* The inside of an exchange, shared by the files that hold its stages. */
#pragma once

#include "proxy/approvals/approval.h"
#include "proxy/aws/signing.h"
#include "proxy/client.h"
#include "proxy/pipe.h"
#include "proxy/replay.h"
#include "proxy/route.h"
#include "proxy/scrub/scrub.h"
#include "proxy/secrets/swap.h"
#include "proxy/wire/connector.h"

typedef struct km_exchange km_exchange;

/* After the last stage of a list, events drive the exchange. */
typedef km_flow km_stage(km_exchange *exchange);

/* The real keys that a response held. */
typedef struct {
    uint64_t count;
    uint64_t since_ms;
    const char *alerted[8]; /* those that have had an alert since then */
    size_t alert_count;
} km_echoes;

struct km_exchange {
    km_run *run;
    const km_client *client;
    uint64_t id, started_ms;
    size_t charged;
    km_exchange *prev, *next; /* among its run's */

    km_stage *const *stage; /* the next one, in a list that ends with NULL */
    km_receipt receipt;     /* its job resumes the stages, whatever they wait for */

    km_head *request;
    km_field *grown_fields; /* the request's, if they had to move to make room for one more */
    bool is_well_formed;    /* until then its target is not fit for the log */
    km_origin origin;
    bool names_port; /* in its Host */
    km_request_facts facts;
    km_swap swap;
    km_signing *signing; /* NULL unless it is signed with an `aws` secret's fakes */
    bool awaits_body;    /* to decide on; until then it is not on record */
    bool is_diverted;    /* the proxy answers it */
    km_verdict verdict;
    struct km_inspection *inspection; /* NULL unless a `json` rule reads its body */
    struct km_push *push;             /* NULL unless a `git` rule reads the start of its body */
    struct km_rate_slot *rate_slot;   /* NULL unless a `rate` has counted it */
    struct km_order *order;           /* NULL unless it asks a registry for a package */
    km_approval approval;
    struct km_showing *showing; /* NULL unless its body is being readied for a person to see */

    struct km_hearing *hearing; /* NULL unless it goes to the judge */
    bool is_return_leg;         /* it serves the judge, for another exchange */

    km_route route;
    km_connector *connector;
    unsigned retries;
    bool needs_new_link;

    km_leg *client_leg, *upstream_leg;
    km_pipe up, down;
    km_replay replay;
    km_filter head_filter, meter;
    km_scrub *scrub; /* NULL unless the origin is a secret's host */
    km_echoes echoes;
    km_job thaw_job;
    unsigned status;
    bool has_doubtful_end;
    char provider_id[96];
};

/* May the origin, or the judge, have seen any of it? */
static inline bool km_exchange_has_set_out(const km_exchange *exchange) {
    return exchange->up.has_begun || exchange->retries > 0;
}

/* For a stage that has left its outcome in the verdict. */
static inline km_flow km_exchange_verdict_flow(const km_exchange *exchange) {
    return exchange->verdict.decision == KM_DENY ? KM_FLOW_REFUSE : KM_FLOW_NEXT;
}

/* exchange.c */
/* Ties a new exchange to its run and its client. It has no stages yet. */
void km_exchange_prepare(km_exchange *exchange, const km_client *client, km_leg *leg, km_head *request);
void km_exchange_advance(km_exchange *exchange);
void km_exchange_refuse(km_exchange *exchange, const km_error *why);
/* For a stage whose work is one call: a failure becomes the verdict. */
km_flow km_exchange_flow(km_exchange *exchange, km_status status, const km_error *err);
/* Goes back to getting a connection. */
void km_exchange_retry(km_exchange *exchange);
/* `broken_by` is NULL unless the response was cut short. */
void km_exchange_finish(km_exchange *exchange, const km_error *broken_by);
void km_exchange_release_upstream(km_exchange *exchange);

/* exchange_decide.c */
km_stage km_stage_normalise, km_stage_decide, km_stage_refuse_foreign;
/* A WebSocket opens with GET, but its messages can do what any method does at that path. */
km_request_facts km_exchange_facts_for_conditions(const km_exchange *exchange);
/* exchange_aws.c */
km_stage km_stage_read_signature, km_stage_verify_signature;
/* exchange_approve.c */
km_stage km_stage_foresee_approval, km_stage_seek_approval, km_stage_await_approval;
void km_exchange_abandon_approval(km_exchange *exchange, const char *why);
/* exchange_meter.c */
km_stage km_stage_spend;
km_flow km_exchange_foresee_spending(km_exchange *exchange, uint64_t body_bytes);
void km_exchange_add_meter(km_exchange *exchange);
/* For one that is ending. */
void km_exchange_settle_rates(km_exchange *exchange);
/* exchange_record.c */
km_stage km_stage_record, km_stage_await_record;
/* km_stage_record, as a record of another kind. */
void km_exchange_record_decision(km_exchange *exchange, const char *kind);
/* For one that is ending. If it was still waiting for its body, this refuses it. */
void km_exchange_record_if_undecided(km_exchange *exchange);
void km_exchange_count_denial(const km_exchange *exchange);
void km_exchange_record_response(km_exchange *exchange, const km_error *broken_by);
void km_exchange_record_alert(km_exchange *exchange, const char *signal, km_action action, const char *secret,
                              const char *reason);
/* exchange_scrub.c */
void km_exchange_add_scrub(km_exchange *exchange);
/* exchange_connect.c */
km_stage km_stage_survey, km_stage_find_way, km_stage_connect;
/* exchange_send.c */
km_stage km_stage_send;
/* exchange_relay.c */
void km_exchange_open_pipes(km_exchange *exchange);
/* Sends the head through the pipes, once they are open. The rest follows by itself. */
KM_RESULT km_exchange_relay(km_exchange *exchange, km_head *outgoing, km_error *err);
/* Goes on after a pipe's filters have had something. It may end the exchange. */
void km_exchange_after_step(km_exchange *exchange, km_pipe *pipe, km_status status, const km_error *err);
extern const km_leg_events km_exchange_client_events, km_exchange_upstream_events;
/* exchange_refusal.c */
km_stage km_stage_answer_refusal;

#define km_refuse(exchange, code, ...)                                                                       \
    (km_verdict_deny(&(exchange)->verdict, code, __VA_ARGS__), KM_FLOW_REFUSE)
