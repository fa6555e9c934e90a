/* One run's share of a worker: the sockets that it has open and the memory that is held for it. */
#pragma once

#include "proxy/wire/loop.h"

typedef struct km_stream km_stream;

typedef struct {
    km_loop *loop;
    km_stream *streams; /* also those that are still closing, so that none outlives the run */
    size_t sockets, max_sockets;
    size_t client_sockets;
    size_t bytes, max_bytes;
} km_share;

/* Brings one holder's part of the total, kept in `*charged`, up to date. */
static inline void km_share_charge(km_share *share, size_t *charged, size_t bytes) {
    share->bytes = share->bytes - *charged + bytes;
    *charged = bytes;
}

/* From here on streams move data in small steps, which lets every open one finish within the budget. */
static inline bool km_share_is_tight(const km_share *share) {
    return share->bytes > share->max_bytes / 2;
}

#define KM_SHARE_SPENT_REASON "this run is at its limit of 256 MiB in the proxy"

/* From here on nothing new is taken on. */
static inline bool km_share_is_spent(const km_share *share) {
    return share->bytes > share->max_bytes / 4 * 3;
}
