/* Ties together the records of one request, relayed connection, fetch or escalated exec: its decision, its
 * approval, a later refusal, its response. Only the first of them says what it was about. */
#pragma once

#include "audit/report/event.h"

enum { KM_PASSAGE_MAX_SECRETS = 32, KM_PASSAGES_MAX_BYTES = 16 << 20 };

typedef enum {
    KM_FATE_HELD,   /* it awaits an approval */
    KM_FATE_PASSED, /* it was allowed, and went out or may have */
    KM_FATE_STOPPED /* before any of it was sent */
} km_fate;

struct km_passage {
    uint64_t number; /* counts from 1 */
    uint64_t time_ms;
    km_slice run, task, kind, host, method, path; /* of its first record */
    uint64_t port;
    km_slice secrets[KM_PASSAGE_MAX_SECRETS];
    size_t secret_count;
    km_fate fate;
    uint64_t sent, received;
    bool is_wanted; /* the filter has let one of its records through */
    bool is_over;
};

typedef struct km_passages km_passages;

/* `settle` gets each passage once: when it or its run is over, or it is the oldest and there is no room. */
km_passages *km_passages_new(void (*settle)(void *user, const km_passage *passage), void *user);
/* Settles what is left. */
void km_passages_free(km_passages *passages);

/* False if this record, which may have been only glanced at, surely carries none on. */
bool km_passages_may_await(const km_passages *passages, const km_event *event);
/* The passage that this record carries on, brought up to date; or NULL. */
km_passage *km_passages_carry_on(km_passages *passages, const km_event *event);
/* NULL if the record is not of a kind that opens one. A refusal's is over at once. */
km_passage *km_passages_open(km_passages *passages, const km_event *event);
/* Settles it if it is over. */
void km_passages_release(km_passages *passages, km_passage *passage);
void km_passages_end_run(km_passages *passages, km_slice run);
/* How many were settled for want of room. */
uint64_t km_passages_forgotten(const km_passages *passages);
