/* One event loop and what the runs on it share. Only its own thread touches any of it but the mailbox. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "proxy/edition.h"
#include "proxy/journal.h"
#include "proxy/metrics/meters.h"

typedef struct km_fleet km_fleet;
typedef struct km_worker km_worker;

/* Work for another thread. It is embedded in what it carries, which the sender no longer touches. */
typedef struct km_letter km_letter;
struct km_letter {
    void (*open)(km_letter *letter, km_worker *worker);
    km_letter *prev, *next;
};

/* Whatever keeps the proxy from ending: a session, a door, a client. It is embedded in its owner. */
typedef struct km_resident km_resident;
struct km_resident {
    /* The server takes no new work. May be NULL. */
    void (*on_drain)(km_resident *resident);
    /* The proxy is ending. The resident must leave, now or within a few seconds. */
    void (*on_evict)(km_resident *resident);
    km_worker *worker; /* NULL unless it has moved in */
    km_job job;
    km_resident *prev, *next;
};

struct km_worker {
    km_fleet *fleet;
    size_t index;
    km_edition *edition; /* in force; NULL once the last resident of any worker has left */
    km_journal journal;
    km_meters meters;
    struct km_run *runs;
    struct km_bearer *bearers; /* a table of the tokens that are served here */
    km_resident *residents;
    struct km_ticket *tickets;          /* of its runs' requests that are with the judge */
    struct km_return_door *return_door; /* on worker 0, once it has had a visitor */
    bool is_draining, is_closing;
    atomic_size_t sessions; /* those on their way here too */

    struct {
        pthread_mutex_t lock;
        km_letter *letters;
        int bell;
        km_watch *watch;
    } mailbox;
    km_loop loop;
};

KM_RESULT km_worker_new(km_fleet *fleet, size_t index, km_worker **out, km_error *err);
/* Puts the edition in force for new runs, and takes it over, also on failure. */
KM_RESULT km_worker_adopt(km_worker *worker, km_edition *edition, km_error *err);
/* False if something on the loop was never closed. */
bool km_worker_free(km_worker *worker);

/* From any thread, on behalf of a resident or a letter. It is opened in a later turn, also by one's own
 * worker. Letters from one thread keep their order. */
void km_worker_post(km_worker *worker, km_letter *letter);
void km_worker_wake(km_worker *worker);

/* One that comes while the worker drains or closes is told so, in a job. */
void km_resident_move_in(km_resident *resident, km_worker *worker);
/* Does nothing unless it has moved in. */
void km_resident_leave(km_resident *resident);
/* Tells each resident what `is_draining` and `is_closing` now say. */
void km_worker_give_notice(km_worker *worker);
