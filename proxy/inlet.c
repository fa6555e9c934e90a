#include "proxy/inlet.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/file.h"
#include "base/memory.h"

static const km_inlet_role *const roles[] = {&km_inlet_tcp, &km_inlet_dns, &km_inlet_stray, &km_inlet_tap};

static int socket_option(int fd, int name) {
    int value = 0;
    socklen_t size = sizeof value;
    return getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : -1;
}

static void on_ready(void *owner, int events) {
    (void)events;
    km_inlet *inlet = owner;
    inlet->role->take_batch(inlet);
}

static const km_inlet_role *find_role(const char *name) {
    for (size_t i = 0; i < KM_COUNT(roles); i++)
        if (strcmp(name, roles[i]->name) == 0)
            return roles[i];
    return NULL;
}

static bool has_family_of_role(const km_inlet *inlet) {
    if (inlet->role->is_packet)
        return inlet->family == AF_PACKET;
    return inlet->family == AF_INET || inlet->family == AF_INET6;
}

KM_RESULT km_inlet_add(km_run *run, const char *role, int fd, km_error *err) {
    km_inlet *inlet = KM_NEW(km_inlet);
    *inlet =
        (km_inlet){.run = run, .role = find_role(role), .fd = fd, .family = socket_option(fd, SO_DOMAIN)};
    LL_PREPEND(run->inlets, inlet);
    if (inlet->role == NULL || socket_option(fd, SO_TYPE) != inlet->role->socket_type ||
        !has_family_of_role(inlet))
        return km_fail(err, KM_E_CONTROL, "a descriptor is not a socket for the role '%s'", role);
    inlet->watch = km_watch_new(&run->worker->loop, fd, on_ready, inlet);
    if (inlet->watch == NULL)
        return km_fail_errno(err, "cannot watch the sandbox's socket");
    return inlet->role->prepare != NULL ? inlet->role->prepare(inlet, err) : KM_OK;
}

void km_inlets_open(km_run *run) {
    for (km_inlet *inlet = run->inlets; inlet != NULL; inlet = inlet->next) {
        inlet->is_open = true;
        km_watch_set(inlet->watch, UV_READABLE);
    }
}

void km_inlets_close(km_run *run) {
    enum { MAX_LAST_BATCHES = 256 }; /* more than the kernel queues, unless the sandbox is still sending */
    while (run->inlets != NULL) {
        km_inlet *inlet = run->inlets;
        run->inlets = inlet->next;
        for (size_t i = 0; inlet->is_open && i < MAX_LAST_BATCHES && inlet->role->take_batch(inlet); i++)
            continue;
        if (inlet->state != NULL && inlet->role->drop_state != NULL)
            inlet->role->drop_state(inlet);
        km_watch_free(inlet->watch);
        km_fd_drop(&inlet->fd);
        free(inlet->state);
        free(inlet);
    }
}
