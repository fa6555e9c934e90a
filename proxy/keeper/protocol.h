/* What the proxy may ask of the keeper: a fixed table, in which it never names a path or a command. */
#pragma once

#include <stdint.h>

#include "base/status.h"

/* Each comment lists the descriptors of the reply. All but the log's are files in memory. */
typedef enum {
    KM_ASK_LOG,        /* the log, open for appending */
    KM_ASK_ROOTS,      /* the system's roots; `upstream.ca` */
    KM_ASK_SECRET,     /* the key as it is saved; none if it is optional and missing */
    KM_ASK_MACHINE,    /* resolv.conf; the hosts file; the interfaces' km_address values */
    KM_ASK_PROXY_AUTH, /* the credentials for `upstream.proxy` */
    KM_ASK_HOME_SEED,  /* the km_seed of the task's lasting home */
    KM_ASK_COUNT
} km_ask;

/* One packet each, answered in order. */
typedef struct {
    uint32_t ask;
    uint32_t index; /* of a secret, in the policy */
} km_keeper_request;

typedef km_error km_keeper_reply;

#define KM_KEEPER_MAX_BYTES KM_MIB(64)
