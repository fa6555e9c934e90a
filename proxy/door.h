/* The proxy's own listening sockets. They are bound before it is confined, and accepted on worker 0. */
#pragma once

#include "proxy/worker.h"

typedef enum { KM_DOOR_CONTROL, KM_DOOR_METRICS, KM_DOOR_PROXY, KM_DOOR_RETURN, KM_DOOR_COUNT } km_door_kind;

/* A socket of each kind, or -1. */
typedef struct {
    int sockets[KM_DOOR_COUNT];
} km_doors;

#define KM_NO_DOORS ((km_doors){{-1, -1, -1, -1}})

/* Takes over a socket that doesn't block. What keeps it must move in as a resident. */
typedef void km_door_host(km_worker *worker, int socket);

/* Takes over the sockets. They close when the fleet does. */
KM_RESULT km_doors_open(km_worker *worker, km_doors *doors, km_error *err);
void km_doors_drop(km_doors *doors);
