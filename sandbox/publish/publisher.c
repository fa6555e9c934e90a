#include "sandbox/publish/publisher.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/file.h"
#include "sandbox/deadline.h"
#include "sandbox/network/network.h"

enum { DRAIN_MS = 2000, OTHER_DESCRIPTORS = 16 };

static KM_RESULT refuse_port(int family, km_port_pair pair, km_error *err) {
    const char *address = family == AF_INET ? "127.0.0.1" : "[::1]";
    if (errno != EADDRINUSE && errno != EACCES)
        return km_fail_errno(err, "cannot publish on %s:%u", address, pair.on_host);
    return km_fail(err, KM_E_USAGE,
                   "cannot publish on %s:%u (%s); choose another port with --publish HOST_PORT:%u", address,
                   pair.on_host, strerror(errno), pair.inside);
}

/* Both families must be ours, or "localhost" could lead to some other server. A host may lack IPv6. */
static KM_RESULT listen_on(km_publisher *publisher, int family, km_port_pair pair, km_error *err) {
    km_sockaddr address;
    socklen_t size = km_network_loopback(family, pair.on_host, &address);
    KM_AUTO(km_fd_drop) int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0) {
        bool lacks_ipv6 = family == AF_INET6 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL);
        return lacks_ipv6 ? KM_OK : refuse_port(family, pair, err);
    }
    publisher->listeners[publisher->listener_count].socket = km_fd_take(&fd);
    publisher->listeners[publisher->listener_count++].port_inside = pair.inside;
    return KM_OK;
}

static KM_RESULT choose_limit(km_publisher *publisher, km_error *err) {
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) < 0)
        return km_fail_errno(err, "cannot read the limit on descriptors");
    size_t taken = OTHER_DESCRIPTORS + publisher->listener_count;
    if (descriptors.rlim_cur < taken + KM_PASSAGE_DESCRIPTORS)
        return km_fail(err, KM_E_SYSTEM, "--publish needs more descriptors; raise 'ulimit -n'");
    publisher->passage_limit =
        KM_MIN((descriptors.rlim_cur - taken) / KM_PASSAGE_DESCRIPTORS, KM_PUBLISHER_PASSAGES);
    return KM_OK;
}

KM_RESULT km_publisher_open(km_publisher *publisher, const km_ports *ports, km_error *err) {
    for (size_t i = 0; i < ports->count; i++) {
        KM_TRY(listen_on(publisher, AF_INET, ports->items[i], err));
        KM_TRY(listen_on(publisher, AF_INET6, ports->items[i], err));
    }
    return ports->count > 0 ? choose_limit(publisher, err) : KM_OK;
}

bool km_publisher_needs_sockets(km_publisher *publisher) {
    if (publisher->listener_count == 0 || publisher->supply != KM_SOCKETS_NEEDED)
        return false;
    publisher->supply = KM_SOCKETS_ASKED;
    return true;
}

void km_publisher_give_sockets(km_publisher *publisher, km_fds *sockets) {
    km_fds_drop(&publisher->sockets);
    publisher->sockets = *sockets;
    *sockets = (km_fds){0};
    publisher->supply = KM_SOCKETS_GIVEN;
}

size_t km_publisher_watch(const km_publisher *publisher, struct pollfd *out) {
    bool has_room =
        publisher->supply == KM_SOCKETS_GIVEN && publisher->passage_count < publisher->passage_limit;
    size_t count = 0;
    for (; count < publisher->listener_count; count++)
        out[count] =
            (struct pollfd){.fd = has_room ? publisher->listeners[count].socket : -1, .events = POLLIN};
    for (size_t i = 0; i < publisher->passage_count; i++, count += KM_PASSAGE_WATCHES)
        km_passage_watch(publisher->passages[i], out + count);
    return count;
}

static void accept_on(km_publisher *publisher, size_t index) {
    int client = accept4(publisher->listeners[index].socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client < 0)
        return;
    km_passage *passage =
        km_passage_new(client, &publisher->sockets, publisher->listeners[index].port_inside);
    publisher->supply = KM_SOCKETS_NEEDED;
    if (passage != NULL)
        publisher->passages[publisher->passage_count++] = passage;
}

/* There are sockets for one connection at a time, so the listeners take turns. */
static void accept_one(km_publisher *publisher, const struct pollfd *polled) {
    for (size_t i = 0; i < publisher->listener_count; i++) {
        size_t index = publisher->next_listener++ % publisher->listener_count;
        if (polled[index].revents != 0) {
            accept_on(publisher, index);
            return;
        }
    }
}

/* The last takes its place, so go through them backwards. */
static void remove_passage(km_publisher *publisher, size_t index) {
    km_passage_free(publisher->passages[index]);
    publisher->passages[index] = publisher->passages[--publisher->passage_count];
}

void km_publisher_advance(km_publisher *publisher, const struct pollfd *polled) {
    for (size_t i = publisher->passage_count; i-- > 0;)
        if (!km_passage_advance(publisher->passages[i],
                                polled + publisher->listener_count + i * KM_PASSAGE_WATCHES))
            remove_passage(publisher, i);
    accept_one(publisher, polled);
}

static void stop_listening(km_publisher *publisher) {
    while (publisher->listener_count > 0)
        km_fd_drop(&publisher->listeners[--publisher->listener_count].socket);
}

static bool awaits_answers(const km_publisher *publisher) {
    for (size_t i = 0; i < publisher->passage_count; i++)
        if (!km_passage_has_answered(publisher->passages[i]))
            return true;
    return false;
}

void km_publisher_drain(km_publisher *publisher) {
    stop_listening(publisher);
    km_deadline deadline = km_deadline_after(DRAIN_MS);
    while (awaits_answers(publisher) && km_deadline_left_ms(deadline) > 0) {
        struct pollfd watched[KM_PUBLISHER_WATCHES];
        if (poll(watched, km_publisher_watch(publisher, watched), km_deadline_left_ms(deadline)) > 0)
            km_publisher_advance(publisher, watched);
    }
}

void km_publisher_close(km_publisher *publisher) {
    stop_listening(publisher);
    while (publisher->passage_count > 0)
        km_passage_free(publisher->passages[--publisher->passage_count]);
    km_fds_drop(&publisher->sockets);
}
