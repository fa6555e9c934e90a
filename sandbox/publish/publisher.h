/* Brings connections from the host's loopback to the sandbox's. The launcher alone holds both sockets of
 * each: init makes the inner one and passes it out, and nothing of the host's network is ever passed in. */
#pragma once

#include "sandbox/publish/passage.h"
#include "sandbox/publish/ports.h"

enum {
    KM_PUBLISHER_LISTENERS = 2 * KM_PORTS_MAX,
    KM_PUBLISHER_PASSAGES = 256, /* further connections wait in the listeners' queues */
    KM_PUBLISHER_WATCHES = KM_PUBLISHER_LISTENERS + KM_PUBLISHER_PASSAGES * KM_PASSAGE_WATCHES,
};

/* All zeroes publishes nothing. */
typedef struct {
    struct {
        int socket;
        uint16_t port_inside;
    } listeners[KM_PUBLISHER_LISTENERS];
    size_t listener_count, next_listener;
    km_passage *passages[KM_PUBLISHER_PASSAGES];
    size_t passage_count, passage_limit;
    km_fds sockets; /* from init, for the next connection */
    enum { KM_SOCKETS_NEEDED, KM_SOCKETS_ASKED, KM_SOCKETS_GIVEN } supply;
} km_publisher;

/* Call it after init was forked, so that no process inside ever has a listener. */
KM_RESULT km_publisher_open(km_publisher *publisher, const km_ports *ports, km_error *err);
/* True once for each time that init must be asked for sockets. */
bool km_publisher_needs_sockets(km_publisher *publisher);
/* Takes over init's answer. If that is empty, the next connection is reset. */
void km_publisher_give_sockets(km_publisher *publisher, km_fds *sockets);

/* Fills at most KM_PUBLISHER_WATCHES entries for a poll, and returns how many. */
size_t km_publisher_watch(const km_publisher *publisher, struct pollfd *out);
void km_publisher_advance(km_publisher *publisher, const struct pollfd *polled);

/* Stops listening, and gives clients a moment to take what the servers sent before they ended. */
void km_publisher_drain(km_publisher *publisher);
void km_publisher_close(km_publisher *publisher);
