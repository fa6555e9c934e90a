/* What the proxy may ask of the keeper: a fixed table, in which it never names a path or a command. */
#pragma once

#include <stdint.h>

#include "base/status.h"

/* Each comment lists the descriptors of the reply. All but the line, the log and the lock are files in
 * memory. */
typedef enum {
    KM_ASK_LINE,     /* another socket like this one, for another thread */
    KM_ASK_LOG,      /* the log, open for appending */
    KM_ASK_LOG_KEY,  /* `audit.sign` */
    KM_ASK_ROOTS,    /* the system's roots; `upstream.ca` */
    KM_ASK_CA,       /* the lasting CA's certificate; its key */
    KM_ASK_JUDGE_CA, /* `judge.ca` */
    KM_ASK_MACHINE,  /* resolv.conf; the hosts file; the interfaces' km_address values */
    /* These four: a packed km_reading; none if the source is as it was, or optional and missing at launch.
     */
    KM_ASK_SECRET,
    KM_ASK_REFRESH_TOKEN,
    KM_ASK_PROXY_AUTH,
    KM_ASK_JUDGE_AUTH,
    KM_ASK_TOKEN_LOCK,  /* a reading of the refresh token; a socket, on which the lock is held until it closes
                         */
    KM_ASK_HOME_SEED,   /* the km_seed of the task's lasting home */
    KM_ASK_SHOWN_FILES, /* three pieces a file: its path, its km_encoding as a byte, its stencil */
    KM_ASK_COUNT
} km_ask;

/* One packet each. Slow ones are answered out of turn. */
typedef struct {
    uint32_t ask;
    uint32_t index;      /* of a secret, in the policy */
    uint32_t task, tool; /* for shown files: their indexes, the second counted from 1, or 0 for none */
    uint64_t stamp;      /* 0 at launch; later, that of the source's last reading */
    uint64_t id;
} km_keeper_request;

typedef struct {
    uint64_t id;
    uint64_t stamp; /* of a reading; never 0 */
    km_error error; /* KM_E_NONE on success */
} km_keeper_reply;

/* On a lock's socket the proxy sends the new token as one packet, and gets a km_error. */

enum { KM_KEEPER_MAX_LINES = 257 };
#define KM_KEEPER_MAX_BYTES KM_MIB(64)
