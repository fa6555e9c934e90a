/* The proxy's workers, and the little that they share. A lone run's fleet has one. */
#pragma once

#include "proxy/rations.h"
#include "proxy/worker.h"

enum { KM_MAX_WORKERS = KM_KEEPER_MAX_LINES - 1 };

/* The clients of `--listen` that have shown no token yet (gateway/lobby.c). */
typedef struct {
    struct km_guest *guests; /* the longest waiting first */
    size_t count, bytes;
    /* It takes no turns, or one with a token could be pushed out before it is read. What each may send is
     * bounded instead. */
    km_share share;
} km_lobby;

typedef struct {
    uint64_t succeeded, failed;
    time_t loaded_at; /* of the policy in force */
} km_reloads;

/* All but the atomics and what is worker 0's is fixed before a second thread starts. */
struct km_fleet {
    bool is_shared; /* it is `serve` */
    km_worker *workers[KM_MAX_WORKERS];
    size_t count;
    size_t sockets_per_run;
    size_t sockets_per_door; /* for connections whose run is not known yet, on all workers together */
    km_rations *rations;     /* NULL in a lone run */
    struct km_rates *rates;  /* it has a lock of its own */
    int log_fd;              /* reopening the log puts another file under this number */
    uint64_t network;        /* the cookie of the proxy's own network namespace */
    struct km_house *house;  /* only for worker 0; NULL in a lone run */
    km_lobby lobby;          /* only for worker 0 */
    km_sockaddr listening;   /* of `--listen`; otherwise zeroes */

    uint64_t rotate_bytes; /* these two are of the policy in force, and only for the steward */
    bool syncs_log;

    km_reloads reloads; /* these two only for worker 0 */
    struct km_metrics_endpoint *metrics_endpoint;

    atomic_size_t holds; /* residents, letters and rounds, and one until it is closed */
    atomic_size_t runs;
    atomic_size_t arrivals;  /* connections on their way to a run, and doors that may let in more */
    atomic_size_t strangers; /* sessions of users whom the policy doesn't name */
};

typedef struct {
    bool is_shared;
    size_t workers, descriptors;
    const km_doors *doors;
} km_fleet_size;

/* Opens the log and gives each worker its first edition. The socket stays the caller's. No thread starts. */
KM_RESULT km_fleet_new(km_fleet_size size, const km_briefing *briefing, int keeper_socket, km_fleet **out,
                       km_error *err);
/* One for each worker, with its own line to the keeper; or none. It waits for the keeper. */
KM_RESULT km_fleet_load_editions(const km_fleet *fleet, const km_briefing *briefing, int keeper_socket,
                                 km_edition **out, km_error *err);
void km_fleet_note_audit(km_fleet *fleet, const km_policy *policy);
/* Once every loop has ended. False if something was never closed. */
bool km_fleet_free(km_fleet *fleet);

/* Both from any thread, once each. After the second, the loops end when the last resident has left. */
void km_fleet_drain(km_fleet *fleet);
void km_fleet_close(km_fleet *fleet);

/* Only for one who has a hold already. */
void km_fleet_hold(km_fleet *fleet);
void km_fleet_let_go(km_fleet *fleet);
bool km_fleet_is_over(const km_fleet *fleet);

/* Visits each worker in turn, on that worker's thread, so what it carries needs no lock. */
typedef struct km_round km_round;
struct km_round {
    void (*visit)(km_round *round, km_worker *worker);
    void (*done)(km_round *round); /* on `home`; it may free the round */
    km_worker *home;
    km_letter letter;
};

/* As km_worker_post. */
void km_round_start(km_round *round, km_worker *home);
