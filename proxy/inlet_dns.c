/* DNS over UDP. A batch of queries is answered in the turn that read it, once their records are written. */
#include "base/memory.h"
#include "proxy/inlet.h"
#include "proxy/lookup.h"

typedef struct {
    km_sockaddr asker;
    socklen_t asker_size;
    km_lookup_answers answers;
} reply;

typedef struct {
    km_inlet *inlet;
    km_receipt receipt;
    reply replies[KM_INLET_BATCH];
    size_t count;
} batch;

static void empty(batch *state) {
    while (state->count > 0)
        km_lookup_answers_drop(&state->replies[--state->count].answers);
}

static void on_recorded(km_job *job) {
    batch *state = KM_OWNER(job, batch, receipt.job);
    for (size_t i = 0; i < state->count; i++) {
        const reply *next = &state->replies[i];
        km_slice answer = km_lookup_choose(state->inlet->run, &state->receipt, &next->answers);
        /* If it can't be sent, the asker asks again, as after any lost datagram. */
        sendto(state->inlet->fd, answer.ptr, answer.len, 0, &next->asker.any, next->asker_size);
    }
    empty(state);
}

static KM_RESULT prepare(km_inlet *inlet, km_error *err) {
    (void)err;
    batch *state = inlet->state = KM_NEW(batch);
    state->inlet = inlet;
    state->receipt.job.run = on_recorded;
    return KM_OK;
}

static void drop_state(km_inlet *inlet) {
    batch *state = inlet->state;
    km_job_cancel(&state->receipt.job);
    empty(state);
}

static bool take_batch(km_inlet *inlet) {
    batch *state = inlet->state;
    empty(state); /* it is empty already, unless the run is ending */
    for (size_t i = 0; i < KM_INLET_BATCH; i++) {
        reply *next = &state->replies[state->count];
        next->asker_size = sizeof next->asker;
        char packet[512]; /* enough for any question; what follows that is not read */
        ssize_t len = recvfrom(inlet->fd, packet, sizeof packet, 0, &next->asker.any, &next->asker_size);
        if (len < 0)
            return false;
        state->count +=
            km_lookup_answer(inlet->run, (km_slice){packet, (size_t)len}, &state->receipt, &next->answers);
        /* A workload that can't be frozen would give up on the name. The answer lets nothing out. */
        if (inlet->run->kind == KM_RUN_ATTACHED)
            state->receipt.hold = NULL;
    }
    return true;
}

const km_inlet_role km_inlet_dns = {"dns", SOCK_DGRAM, false, prepare, take_batch, drop_state};
