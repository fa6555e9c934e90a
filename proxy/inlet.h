/* The sockets through which a sandbox's traffic reaches its run. They are made inside it and passed out. */
#pragma once

#include "proxy/run.h"

enum { KM_INLET_BATCH = 32 };

typedef struct km_inlet km_inlet;

typedef struct {
    const char *name; /* in the control protocol */
    int socket_type;
    bool is_packet;                                       /* AF_PACKET, rather than either IP version */
    km_status (*prepare)(km_inlet *inlet, km_error *err); /* may be NULL */
    /* Bounded, so that a flood starves nothing else. True if more may be waiting. */
    bool (*take_batch)(km_inlet *inlet);
    void (*drop_state)(km_inlet *inlet); /* may be NULL */
} km_inlet_role;

struct km_inlet {
    km_run *run;
    const km_inlet_role *role;
    int fd, family;
    km_watch *watch;
    bool is_open;
    void *state; /* the role's; freed with the inlet */
    km_inlet *next;
};

extern const km_inlet_role km_inlet_tcp, km_inlet_dns, km_inlet_stray, km_inlet_tap;

/* Takes over `fd`, also on failure. Nothing is read until the inlets are opened. */
KM_RESULT km_inlet_add(km_run *run, const char *role, int fd, km_error *err);
void km_inlets_open(km_run *run);
/* What is still waiting in them is put on record first. */
void km_inlets_close(km_run *run);
