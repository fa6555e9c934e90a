#include "proxy/journal.h"

static void on_flush(km_job *job) {
    km_journal *journal = KM_OWNER(job, km_journal, flush_job);
    bool failed = km_failed(km_log_flush(journal->log, &journal->failure));
    for (km_job *waiter = journal->waiting.first; waiter != NULL; waiter = waiter->next)
        KM_OWNER(waiter, km_receipt, job)->state = failed ? KM_RECEIPT_LOST : KM_RECEIPT_WRITTEN;
    km_queue_wake(&journal->waiting, journal->loop);
}

void km_journal_open(km_journal *journal, km_loop *loop, int fd) {
    *journal = (km_journal){.loop = loop, .log = km_log_new(fd), .flush_job.run = on_flush};
}

void km_journal_close(km_journal *journal) {
    km_job_cancel(&journal->flush_job);
    km_log_free(journal->log);
}

void km_journal_commit(km_journal *journal, km_receipt *receipt) {
    if (receipt != NULL) {
        receipt->state = KM_RECEIPT_PENDING;
        km_queue_add(&journal->waiting, &receipt->job);
    }
    /* A record that holds nothing up goes after the turn's traffic. */
    km_defer(journal->loop, journal->waiting.first != NULL ? KM_PHASE_WORK : KM_PHASE_TIDY,
             &journal->flush_job);
}
