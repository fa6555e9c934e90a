/* An operator's request, from its arrival to its reply. Its caller may hang up meanwhile. */
#pragma once

#include "proxy/caller.h"
#include "proxy/fleet.h"

typedef struct km_errand km_errand;
typedef void km_errand_step(km_errand *errand);

struct km_errand {
    km_worker *worker; /* of its session */
    km_caller caller;  /* always outside every sandbox */
    const char *op;
    json_t *request;
    json_t *reply;    /* add members to it */
    km_error failure; /* if this is set, it is sent instead */
    void *state;      /* the op's own; freed with the errand */

    km_round round;
    void (*visit)(km_errand *errand, km_worker *worker);
    km_errand_step *then;
    /* Its session's, which clears the first if it goes. */
    void (*on_finished)(void *owner, km_errand *errand);
    void *owner;
    km_errand *prev, *next;
};

/* Finds the step that begins an op, or NULL. Each must lead to km_errand_finish. */
km_errand_step *km_op_find(const char *op, const char **name);

km_errand *km_errand_new(km_worker *worker, const km_caller *caller, const char *op, const json_t *request);
/* Takes the errand to each worker in turn, and then back to its own. */
void km_errand_tour(km_errand *errand, void (*visit)(km_errand *errand, km_worker *worker),
                    km_errand_step *then);
/* On its own worker: replies, and frees it. A failure with KM_E_CALLER_NOT_ALLOWED is put on record. */
void km_errand_finish(km_errand *errand);
/* The same from another worker, to which it was taken in `round.letter`. */
void km_errand_send_home(km_errand *errand);
