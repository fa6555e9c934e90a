/* Holds what a rule escalates until a person answers, or the time is up (docs/approvals.md).
 *
 * Whoever has an escalating verdict seeks an approval, and then commits its own record with its receipt. If
 * the verdict still escalates, the outcome is later written over it and put on record with the same receipt,
 * whose job so runs again. */
#pragma once

#include "proxy/approvals/matter.h"
#include "proxy/process.h"

enum { KM_APPROVAL_ID_LEN = 20 };

/* Embedded in what may need one. All zeroes needs none. */
typedef struct {
    char id[KM_APPROVAL_ID_LEN + 1]; /* its own, that of the answer for the run that settled it, or "" */
    bool is_sought;                  /* a rule escalated it */
    bool was_asked;                  /* and it was put to a person, so its outcome has a record of its own */
    struct km_question *question;    /* NULL unless it is pending */
} km_approval;

/* All of it must last while the approval is pending. */
typedef struct {
    km_run *run;
    km_verdict *verdict;
    km_receipt *receipt;
    const km_process *process;
    uint64_t conn, req;      /* or 0 */
    const km_stream *stream; /* if the client closes it, it has gone; or NULL */
    /* Decides afresh, after a reload. NULL if the owner is reviewed in another way. */
    void (*decide)(km_approval *approval, km_verdict *out);
} km_asker;

/* Settles the verdict if nobody need or can be asked: an answer for the run covers the matter, or too much is
 * pending. */
void km_approval_foresee(km_approval *approval, const km_asker *asker, const km_matter *matter);
/* The same, but otherwise the approval is then pending, and has taken the matter over. */
void km_approval_seek(km_approval *approval, const km_asker *asker, km_matter *matter);
/* Adds its id, if it has one, to the record that is being made. */
void km_approval_add_to_record(const km_approval *approval, km_chain *chain);
/* For an owner that waits no longer. A pending one is withdrawn on record; verdict and receipt are left
 * alone. */
void km_approval_abandon(km_approval *approval, const char *why);
/* May its owner go on, or go on waiting, now that a reload gives this verdict? */
bool km_approval_survives(const km_approval *approval, const km_verdict *fresh);
/* Was it refused by a person or for want of one, rather than withdrawn? */
bool km_approval_was_refused(const km_verdict *verdict);

/* Does nothing unless it is pending. */
void km_approvals_withdraw(km_run *run, const char *id, const char *why);
/* Withdraws those of its askers that have a `decide`, and that it now denies. */
void km_approvals_review(km_run *run);
/* Withdraws all, and takes no more. */
void km_approvals_close(km_run *run);
