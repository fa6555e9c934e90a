#include "proxy/journal.h"

void km_journal_flush(km_journal *journal) {
    bool failed = km_failed(km_log_flush(journal->log, &journal->failure));
    journal->failures += failed;
    while (journal->waiting.first != NULL) {
        km_receipt *receipt = KM_OWNER(journal->waiting.first, km_receipt, job);
        receipt->state = failed ? KM_RECEIPT_LOST : KM_RECEIPT_WRITTEN;
        if (receipt->hold != NULL && receipt->hold->is_on)
            km_queue_add(&receipt->hold->waiting, &receipt->job);
        else
            km_defer(journal->loop, KM_PHASE_WORK, &receipt->job);
    }
}

static void on_flush(km_job *job) {
    km_journal_flush(KM_OWNER(job, km_journal, flush_job));
}

void km_journal_open(km_journal *journal, km_loop *loop, int fd) {
    *journal = (km_journal){.loop = loop, .log = km_log_new(fd), .flush_job.run = on_flush};
}

void km_journal_close(km_journal *journal) {
    km_job_cancel(&journal->flush_job);
    km_log_free(journal->log);
    km_policy_release(journal->policy);
    km_log_key_drop(&journal->signer);
}

void km_journal_follow(km_journal *journal, const km_policy *policy, const km_log_key *signer) {
    km_policy_release(journal->policy);
    km_log_key_drop(&journal->signer);
    journal->policy = km_policy_retain(policy);
    journal->signer = km_log_key_copy(signer);
    km_log_configure(journal->log, &policy->audit, &journal->signer);
}

void km_journal_commit(km_journal *journal, km_receipt *receipt) {
    if (receipt != NULL) {
        receipt->state = KM_RECEIPT_PENDING;
        receipt->hold = NULL;
        km_queue_add(&journal->waiting, &receipt->job);
    }
    /* A record that holds nothing up goes after the turn's traffic. */
    km_defer(journal->loop, journal->waiting.first != NULL ? KM_PHASE_WORK : KM_PHASE_TIDY,
             &journal->flush_job);
}
