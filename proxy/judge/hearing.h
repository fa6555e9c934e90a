/* A request's way through the judge, which hangs on the sandbox's exchange.
 *
 *     sandbox ── exchange ──► judge ── return leg ──► origin
 *
 * With `judge.return`, the exchange sends fakes and a ticket. What comes back with that ticket is served by a
 * second exchange, the return leg, which swaps or signs and dies with the first. It sends the head that the
 * sandbox sent, so the request is decided, approved and counted once, and the judge has no say but yes or no.
 */
#pragma once

#include "proxy/exchange_state.h"
#include "proxy/judge/arrival.h"
#include "proxy/judge/imprint.h"
#include "proxy/judge/ticket.h"

typedef struct km_return_leg km_return_leg;

typedef struct km_hearing {
    km_exchange *exchange;
    size_t charged;
    km_filter filter;
    km_timer *patience;
    bool expects_return;

    km_http_version version; /* to speak to the origin */
    km_ticket ticket;
    km_imprint imprint;
    bool has_returned, has_returned_again;
    km_return_leg *return_leg; /* while it lasts */
    unsigned origins_status;   /* 0 until the judge has been sent a response */
} km_hearing;

/* exchange_judge.c */
/* The first refuses what no judge can be asked about. The second turns the exchange towards the judge. */
km_stage km_stage_suit_judge, km_stage_turn_to_judge;
bool km_judge_may_see_keys(const km_run *run);
/* Does nothing for an exchange that has none. */
void km_hearing_end(km_exchange *exchange);
/* Ends the exchange, with a refusal if it is not too late for one. */
void km_hearing_fail(km_hearing *hearing, const km_error *why);
/* Starts the wait for the judge afresh. */
void km_hearing_await_judge(km_hearing *hearing);

/* exchange_judge_hop.c */
/* Once the exchange's pipes have all other filters. */
void km_hearing_attach(km_hearing *hearing);
/* Rewords a failure to reach the judge. */
void km_judge_blame(km_error *err);

/* exchange_judge_claim.c */
/* Spends the request's ticket, on the worker that issued it. On success that worker has the stream, which has
 * left its share, and whose unread bytes start with the request. */
KM_RESULT km_hearing_claim(km_worker *worker, const km_arrival *arrival, km_stream *stream, km_error *err);
/* Raises the alert that the request came back with `what` changed, and puts the refusal in `err`. */
KM_RESULT km_hearing_fail_changed(km_hearing *hearing, const char *what, km_error *err);

/* exchange_judge_return.c */
void km_return_leg_serve(km_hearing *hearing, km_stream *stream);
void km_return_leg_abort(km_return_leg *leg);
/* After a reload: may it keep the origin's addresses? If not, the sandbox's exchange has the verdict. */
bool km_return_leg_still_holds(const km_return_leg *leg);
/* These two stand in for the meter and for km_exchange_finish. */
void km_return_leg_add_filters(km_exchange *exchange);
void km_return_leg_finish(km_exchange *exchange, const km_error *broken_by);
