#include "proxy/wire/share.h"

size_t km_share_socket_limit(const km_share *share) {
    size_t by_descriptors = km_stake_limit(&share->descriptors) - share->other_descriptors;
    size_t by_keys = km_stake_limit(&share->tls_keys) / KM_TLS_KEY_BYTES;
    size_t lent = KM_MIN(by_descriptors, by_keys);
    return KM_MIN(share->max_sockets, lent);
}

void km_share_count_sockets(km_share *share) {
    km_stake_hold(&share->descriptors, share->other_descriptors + share->sockets + share->silent_count);
    km_stake_hold(&share->tls_keys, share->sockets * KM_TLS_KEY_BYTES);
}

static bool has_effort_left(km_share *share) {
    if (share->turn != share->loop->turn)
        share->effort = 0;
    share->turn = share->loop->turn;
    return share->effort < KM_EFFORT_A_TURN;
}

static void catch_up(km_job *job) {
    km_share *share = KM_OWNER(job, km_share, catch_up_job);
    while (share->backlog.first != NULL && has_effort_left(share)) {
        km_job *next = share->called = share->backlog.first;
        km_job_cancel(next);
        next->run(next);
    }
    share->called = NULL;
    if (share->backlog.first != NULL)
        km_defer_to_next_turn(share->loop, job);
}

bool km_share_gives_turn(km_share *share, km_job *job) {
    if (!share->takes_turns || job == share->called ||
        (share->backlog.first == NULL && has_effort_left(share)))
        return true;
    km_queue_add(&share->backlog, job);
    share->catch_up_job.run = catch_up;
    if (share->catch_up_job.queue == NULL)
        km_defer_to_next_turn(share->loop, &share->catch_up_job);
    return false;
}

void km_share_withdraw(km_share *share, km_job *job) {
    km_job_cancel(job);
    if (share->backlog.first == NULL)
        km_job_cancel(&share->catch_up_job);
}
