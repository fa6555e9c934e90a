/* The tickets by which a request that comes back from the judge finds the exchange that sent it there. */
#pragma once

#include <openssl/sha.h>
#include <uthash.h>

#include "proxy/worker.h"

#define KM_TICKET_FIELD KM_SLICE("x-keymoat-ticket")

/* Embedded in its holder, and zeroed at first. Only its digest is kept, so no lookup's time tells of it. */
typedef struct km_ticket {
    km_worker *worker; /* NULL unless it is issued */
    unsigned char digest[SHA256_DIGEST_LENGTH];
    UT_hash_handle hh;
} km_ticket;

/* Adds a new ticket's text to `out`. What the holder had before is withdrawn. */
KM_RESULT km_ticket_issue(km_ticket *ticket, km_worker *worker, km_buffer *out, km_error *err);
void km_ticket_withdraw(km_ticket *ticket);

/* On any thread: the worker that would know this ticket, or NULL if the text is none. */
km_worker *km_ticket_home(const km_fleet *fleet, km_slice text);
/* NULL unless this worker issued it, and has not withdrawn it. */
km_ticket *km_ticket_find(const km_worker *worker, km_slice text);
