/* Puts a turn's records on record in one append, and tells those who wait whether they may proceed. */
#pragma once

#include "audit/writer.h"
#include "proxy/wire/loop.h"
#include "rules/policy.h"

typedef enum { KM_RECEIPT_LOST, KM_RECEIPT_PENDING, KM_RECEIPT_WRITTEN } km_receipt_state;

/* While it is on, what has been put on record waits here instead of going ahead. */
typedef struct {
    bool is_on;
    km_queue waiting;
} km_hold;

/* Its job runs once the state is no longer pending. Cancel the job to stop waiting. */
typedef struct {
    km_job job;
    km_receipt_state state;
    km_hold *hold; /* NULL, unless it is set after the commit */
} km_receipt;

typedef struct {
    km_loop *loop;
    km_log *log;
    /* Its own references, since a server's last record comes after its editions have gone. */
    const km_policy *policy;
    km_log_key signer;
    km_job flush_job;
    km_queue waiting;
    uint64_t failures;
    km_error failure; /* of the latest append that failed */
} km_journal;

/* `fd` stays the caller's. */
void km_journal_open(km_journal *journal, km_loop *loop, int fd);
void km_journal_close(km_journal *journal);
/* The records from here on are made as this policy's `audit` says. */
void km_journal_follow(km_journal *journal, const km_policy *policy, const km_log_key *signer);
/* Has what is gathered so far appended in this turn. `receipt` is NULL if no action waits on it. */
void km_journal_commit(km_journal *journal, km_receipt *receipt);
/* Appends now, rather than later in the turn. */
void km_journal_flush(km_journal *journal);
