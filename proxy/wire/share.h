/* One run's share of a worker: the sockets that it has open, the memory that is held for it, and its
 * part of each turn. */
#pragma once

#include "proxy/wire/commons.h"
#include "proxy/wire/loop.h"

typedef struct km_stream km_stream;

typedef struct {
    km_loop *loop;
    km_stream *streams; /* also those that are still closing, so that none outlives the run */
    size_t sockets, max_sockets;
    size_t client_sockets;
    size_t bytes, max_bytes;
    km_queue waiting; /* for it to be spent no longer */
    bool is_cut_off;  /* a stream that is closed sends nothing more, and a client's socket is kept silent */
    int *silent;
    size_t silent_count;

    km_stake descriptors; /* in the server's; it also covers so many that are no stream's */
    size_t other_descriptors;
    km_stake tls_keys; /* in the server's locked memory */

    bool takes_turns; /* with other shares of its loop */
    uint64_t turn;
    size_t effort; /* in that turn */
    km_queue backlog;
    km_job catch_up_job, *called;
} km_share;

/* OpenSSL keeps a handshake's private key in the vault for as long as the connection lasts. */
enum { KM_TLS_KEY_BYTES = 128 };

/* How many sockets it may have now: under `serve`, that depends on what other runs have. */
size_t km_share_socket_limit(const km_share *share);
/* After their number has changed. */
void km_share_count_sockets(km_share *share);

/* A unit is about the work of a small request. */
enum { KM_EFFORT_A_TURN = 64, KM_EFFORT_OF_HANDSHAKE = 16, KM_BYTES_AN_EFFORT = 1024 };

/* May the job's owner work now, and add to `effort`? If not, the job waits in line, and runs in a later turn
 * to ask again. So a run with thousands of busy sockets delays the others no more than one with a few. */
bool km_share_gives_turn(km_share *share, km_job *job);
/* Cancels a job that may be waiting in that line. */
void km_share_withdraw(km_share *share, km_job *job);

#define KM_SHARE_SPENT_REASON "this run is at its limit of 256 MiB in the proxy"

/* While it is ample, memory may be spent on speed. */
static inline bool km_share_is_ample(const km_share *share) {
    return share->bytes < share->max_bytes / 16;
}

/* The budget is defended in three steps. When it is tight, data moves in small pieces. */
static inline bool km_share_is_tight(const km_share *share) {
    return share->bytes > share->max_bytes / 2;
}

/* When it is spent, nothing new is taken on. What is left lets open transfers go on. */
static inline bool km_share_is_spent(const km_share *share) {
    return share->bytes > share->max_bytes / 4 * 3;
}

/* When it is overdrawn, what can't be made to wait is refused. */
static inline bool km_share_is_overdrawn(const km_share *share) {
    return share->bytes > share->max_bytes / 8 * 7;
}

/* How much may wait to be sent to one receiver before its source is paused. */
static inline size_t km_share_queue_limit(const km_share *share) {
    return km_share_is_tight(share) ? 1 : KM_KIB(32);
}

/* Brings one holder's part of the total, kept in `*charged`, up to date. */
static inline void km_share_charge(km_share *share, size_t *charged, size_t bytes) {
    share->bytes = share->bytes - *charged + bytes;
    *charged = bytes;
    if (share->waiting.first != NULL && !km_share_is_spent(share))
        km_queue_wake(&share->waiting, share->loop);
}
