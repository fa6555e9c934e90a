/* The inside of a bearer, shared by bearer.c and tenure.c. A tenure owns one run of the token. One of them
 * takes new connections; any others are seeing theirs out. */
#pragma once

#include <uthash.h>

#include "base/memory.h"
#include "proxy/gateway/bearer.h"

typedef struct km_tenure km_tenure;

typedef struct km_bearer {
    km_resident resident;
    km_buffer text;
    km_token token;
    km_timer *expiry;
    bool is_over; /* it goes with its last tenure */
    UT_hash_handle hh;

    km_tenure *tenures, *current;
    km_visit *waiting; /* for `current` to open */
    size_t waiting_count;
    km_job admit_job;

    /* What a new run must not wipe out. */
    km_error bar;
    km_spendings spent;
    uint64_t log_day_start_ms, log_day_bytes;
    km_error failure; /* of the latest runs that could not open */
    unsigned failure_count;
    uint64_t failed_ms;
} km_bearer;

/* bearer.c */
/* Does the policy in force let the token in, now? Gives its task or tool. */
KM_RESULT km_token_check(const km_worker *worker, km_slice text, const km_task **task, km_error *err);
/* Has those who wait looked at again. */
void km_bearer_stir(km_bearer *bearer);
/* Turns them away instead. */
void km_bearer_fail(km_bearer *bearer, const km_error *why);
/* Ends its runs for `cause`, and refuses it from now on. */
void km_bearer_bar(km_bearer *bearer, const char *cause, const char *message);

/* tenure.c */
/* It becomes `current`, or the bearer fails. */
void km_tenure_open(km_bearer *bearer, const km_task *task);
bool km_tenure_is_open(const km_tenure *tenure);
/* Until it is open: can its run's share pay for the sockets of so many who wait? Then it does. */
bool km_tenure_may_keep_waiting(km_tenure *tenure, size_t count);
/* Takes over the visit. */
void km_tenure_admit(km_tenure *tenure, km_visit *visit);
/* Each begins to wind up, if that is due. One that the policy has outdated stops being `current`. */
void km_tenures_look(km_bearer *bearer);
/* Cuts each off. `cause` is a literal, for the `exit` record, and `status` is -1 for none. */
void km_tenures_end(km_bearer *bearer, const char *cause, int status);
