/* The state that writer.c and fields.c share. For nobody else. */
#pragma once

#include "audit/digest.h"
#include "audit/writer.h"

/* A record that waits for a flush, and what undoes it. */
typedef struct {
    km_chain *chain;
    size_t start, end; /* in the log's `gathered`, without its newline */
    km_digest prev;
    uint64_t signed_seq;
    uint64_t lost; /* the count that it carries */
} km_waiting_record;

struct km_log {
    int fd;
    const km_audit_settings *settings;
    const km_log_key *signer; /* or NULL */
    km_buffer gathered;
    size_t record_start; /* in `gathered`, of the record being made */
    km_waiting_record *waiting;
    size_t waiting_count, waiting_capacity;
    bool is_torn;                  /* our last write ended within a line */
    const char *missing_algorithm; /* which a gathered record needed; or NULL */
    km_hasher hasher;
    km_buffer masked, redacted; /* scratch */
    uint64_t stamp_s;
    char stamp[40]; /* `stamp_s` as text */
};

struct km_chain {
    km_log *log;
    const km_mask *mask;
    char *run, *task, *tool, *trace;
    uint64_t seq, signed_seq;
    km_digest last;
    uint64_t lost;   /* and not yet mentioned in a record */
    km_strings torn; /* the digests of what is in the file of those */
    uint64_t bytes;
    size_t references; /* its owner's, and one for each waiting record */
};
