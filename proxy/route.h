/* Finds the way to a host that was allowed: its addresses, the guard's word on them, the upstream proxy
 * or the judge. */
#pragma once

#include "proxy/run.h"
#include "proxy/wire/tunnel.h"

/* What a stage returns. Zero refuses, with the reason in a verdict. One that waits runs again with its job.
 */
typedef enum { KM_FLOW_REFUSE, KM_FLOW_WAIT, KM_FLOW_NEXT } km_flow;

typedef struct {
    km_run *run;
    const km_host *host;
    km_job *job;
    km_verdict *verdict;   /* changed only to refuse */
    km_resolver *resolver; /* NULL for the run's */
    bool may_be_private;   /* the policy itself names the host */
    bool is_judged;        /* the way leads to the judge */
    bool is_plain;         /* and is for requests without TLS */

    uint64_t login_wanted_ms; /* of the upstream proxy or the judge; 0 until then */
    km_way way;
    bool has_address;
    km_address address; /* the one that the guard refused; its user may keep the one in use here */
} km_route;

/* The machine's resolver settings and own addresses, which the other two need. */
km_flow km_route_survey(km_route *route);
/* Refuses a host if it is plain, with no lookup, that the guard will. It never waits. */
km_flow km_route_foresee(km_route *route);
/* Fills in `way`. */
km_flow km_route_find(km_route *route);
/* May a connection that was made earlier, directly, be used again? */
bool km_route_may_reuse(const km_route *route, const km_address *address);
/* After a reload: does the guard still pass each address that was found or is in use? If not, it refuses. */
bool km_route_still_holds(km_route *route);
