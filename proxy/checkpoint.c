#include "proxy/checkpoint.h"

#include "proxy/record.h"

enum { MAX_UNSIGNED_RECORDS = 1000, MAX_UNSIGNED_MS = 10000 };

static void write_checkpoint(km_run *run) {
    km_run_record(run, "checkpoint");
    km_record_end_checkpoint(run->chain);
    km_journal_commit(&run->worker->journal, NULL);
}

static void on_time_up(void *owner) {
    km_run *run = owner;
    km_timer_free(run->checkpoint_timer);
    run->checkpoint_timer = NULL;
    if (!run->has_ended && km_chain_awaiting_signature(run->chain) > 0)
        write_checkpoint(run);
}

void km_checkpoint_consider(km_run *run) {
    uint64_t waiting = km_chain_awaiting_signature(run->chain);
    if (waiting >= MAX_UNSIGNED_RECORDS) {
        write_checkpoint(run);
    } else if (waiting > 0 && run->checkpoint_timer == NULL) {
        run->checkpoint_timer = km_timer_new(&run->worker->loop, on_time_up, run);
        km_timer_start(run->checkpoint_timer, MAX_UNSIGNED_MS);
    }
}
