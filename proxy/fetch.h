/* keymoat's own requests. They take the way that a sandbox's would (record, resolver, address guard, upstream
 * proxy, verified TLS), but no `allow` rule is asked, and no redirect is followed. */
#pragma once

#include "proxy/pipe.h"
#include "proxy/run.h"

typedef struct km_fetch km_fetch;

/* All of it is copied. */
typedef struct {
    const km_host *host;
    uint16_t port;
    bool is_tls;
    km_slice method, target;
    km_fields fields;
    km_slice body;

    const char *purpose; /* the record's reason: one sentence with no final stop */
    const char *secret;  /* the name of the one that it carries, or NULL */
    uint64_t timeout_ms; /* for all of it */
    size_t max_answer_bytes;
    /* May be NULL. It gets the head and the body as they come, in place of the answer, and may fail the
     * fetch. */
    km_filter *reader;
    /* The sandbox caused it, so its buffers count towards the run's share. It must end before the run stops.
     */
    bool is_charged;
    /* It is for `notify`: its path is a secret, its address may be private, and a frozen run doesn't hold it.
     */
    bool is_hook;
    km_resolver
        *resolver; /* NULL for the run's. With its own, all of it may go on after the run is stopped */
} km_fetch_request;

typedef struct {
    km_error error; /* KM_E_NONE if a whole response came, whatever its status */
    unsigned status;
    uint64_t retry_after_s; /* 0 unless the response names a number of seconds */
    km_slice body;          /* wiped after the call */
} km_fetch_answer;

/* Called once, unless the fetch is cancelled. The fetch is then gone. */
typedef void km_fetched_fn(void *owner, const km_fetch_answer *answer);

km_fetch *km_fetch_start(km_run *run, const km_fetch_request *request, km_fetched_fn *on_done, void *owner);
/* One that is sent may go on after its run is stopped, until that is freed. Any other must be cancelled. */
bool km_fetch_is_sent(const km_fetch *fetch);
void km_fetch_cancel(km_fetch *fetch);
/* The same in a run that goes on. `why` is for the record. */
void km_fetch_abandon(km_fetch *fetch, const char *why);
