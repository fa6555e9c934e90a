#include "proxy/wire/dial.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "rules/decide.h"

enum { NEXT_ADDRESS_MS = 250, CONNECT_TIMEOUT_MS = 30000 };

typedef struct {
    km_dial *dial;
    km_stream *stream;
} attempt;

struct km_dial {
    km_share *share;
    const km_dial_events *events;
    void *owner;
    km_addresses addresses;
    uint16_t port;

    attempt attempts[KM_ADDRESSES_MAX];
    size_t started, open;
    const char *cause; /* of the first failure, which is the preferred address's */
    bool lacks_descriptors;
    km_job next_job;
    km_timer *timer;
};

void km_dial_cancel(km_dial *dial) {
    for (size_t i = 0; i < dial->started; i++)
        if (dial->attempts[i].stream != NULL)
            km_stream_close(dial->attempts[i].stream, KM_CLOSE_NOW);
    km_job_cancel(&dial->next_job);
    km_timer_free(dial->timer);
    free(dial);
}

static void give_up(km_dial *dial, km_code code, const char *cause) {
    km_error err;
    km_error_set(&err, code, "%s", cause);
    dial->events->on_failed(dial->owner, &err);
    km_dial_cancel(dial);
}

static void on_connected(void *owner) {
    attempt *winner = owner;
    km_dial *dial = winner->dial;
    km_stream *stream = winner->stream;
    winner->stream = NULL;
    dial->events->on_connected(dial->owner, stream, &dial->addresses.items[winner - dial->attempts]);
    km_dial_cancel(dial);
}

static void note_failure(km_dial *dial, const char *cause) {
    if (dial->cause == NULL)
        dial->cause = cause;
    km_defer(dial->share->loop, KM_PHASE_WORK, &dial->next_job);
}

static void on_attempt_failed(void *owner, const char *cause) {
    attempt *failed = owner;
    km_stream_close(failed->stream, KM_CLOSE_NOW);
    failed->stream = NULL;
    failed->dial->open--;
    note_failure(failed->dial, cause);
}

static const km_stream_events attempt_events = {.on_ready = on_connected, .on_error = on_attempt_failed};

static void start_attempt(km_dial *dial) {
    const km_address *address = &dial->addresses.items[dial->started];
    attempt *next = &dial->attempts[dial->started++];
    if (km_address_is_metadata(address)) {
        note_failure(dial, "it is a cloud metadata address");
        return;
    }
    *next = (attempt){dial, km_stream_connect(dial->share, address, dial->port)};
    if (next->stream == NULL) {
        dial->lacks_descriptors = errno == EMFILE || errno == ENFILE;
        note_failure(dial, strerror(errno));
        return;
    }
    km_stream_own(next->stream, &attempt_events, next);
    dial->open++;
    km_timer_start(dial->timer, dial->started < dial->addresses.count ? NEXT_ADDRESS_MS : CONNECT_TIMEOUT_MS);
}

static void on_next(km_job *job) {
    km_dial *dial = KM_OWNER(job, km_dial, next_job);
    if (dial->started < dial->addresses.count)
        start_attempt(dial);
    else if (dial->open > 0)
        km_timer_start(dial->timer, CONNECT_TIMEOUT_MS);
    else if (dial->lacks_descriptors)
        give_up(dial, KM_E_RATE_LIMITED, "this run is at its limit of descriptors");
    else
        give_up(dial, KM_E_UPSTREAM_CONNECT, dial->cause != NULL ? dial->cause : "it has no address");
}

static void on_timer(void *owner) {
    km_dial *dial = owner;
    if (dial->started < dial->addresses.count)
        start_attempt(dial);
    else
        give_up(dial, KM_E_UPSTREAM_TIMEOUT, "no answer in 30 s");
}

km_dial *km_dial_start(km_share *share, const km_addresses *addresses, uint16_t port,
                       const km_dial_events *events, void *owner) {
    km_dial *dial = KM_NEW(km_dial);
    dial->share = share;
    dial->events = events;
    dial->owner = owner;
    dial->addresses = *addresses;
    dial->port = port;
    dial->timer = km_timer_new(share->loop, on_timer, dial);
    dial->next_job.run = on_next;
    km_defer(share->loop, KM_PHASE_WORK, &dial->next_job);
    return dial;
}
