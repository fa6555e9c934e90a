#include "sandbox/publish/passage.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/network/network.h"

enum { CLIENT, SERVER };
enum { CHUNK_BYTES = 32768 };

/* A socket, and what was read from it. It is read again only when that has been passed on. */
typedef struct {
    int socket;
    size_t start, end;
    bool is_over;   /* nothing more will be passed on from it */
    bool is_broken; /* it was reset */
    char bytes[CHUNK_BYTES];
} side;

struct km_passage {
    side sides[KM_PASSAGE_WATCHES];
    km_fds untried;
    size_t tried_count;
    uint16_t port;
    bool is_dialling;
};

static int socket_option(int socket, int option) {
    int value = -1;
    socklen_t size = sizeof value;
    return getsockopt(socket, SOL_SOCKET, option, &value, &size) < 0 ? -1 : value;
}

static void set_reset_on_close(int socket, bool resets) {
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets}, sizeof(struct linger));
}

/* A reset is the default, so that a transfer cut short by the launcher's death doesn't look whole. */
static void tune(int socket) {
    set_reset_on_close(socket, true);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static bool dial_next(km_passage *passage) {
    int *server = &passage->sides[SERVER].socket;
    while (passage->tried_count < passage->untried.count) {
        km_fd_drop(server);
        *server = km_fd_take(&passage->untried.items[passage->tried_count++]);
        tune(*server);
        km_sockaddr address;
        socklen_t size = km_network_loopback(socket_option(*server, SO_DOMAIN), passage->port, &address);
        if (connect(*server, &address.any, size) == 0 || errno == EINPROGRESS)
            return true;
    }
    return false;
}

static bool finish_dialling(km_passage *passage) {
    if (socket_option(passage->sides[SERVER].socket, SO_ERROR) != 0)
        return dial_next(passage);
    passage->is_dialling = false;
    km_fds_drop(&passage->untried);
    return true;
}

km_passage *km_passage_new(int client, km_fds *sockets, uint16_t port) {
    km_passage *passage = KM_NEW(km_passage);
    passage->sides[CLIENT].socket = client;
    passage->sides[SERVER].socket = -1;
    passage->untried = *sockets;
    *sockets = (km_fds){0};
    passage->port = port;
    passage->is_dialling = true;
    tune(client);
    if (dial_next(passage))
        return passage;
    km_passage_free(passage);
    return NULL;
}

static bool holds_bytes(const side *self) {
    return !self->is_over && self->start < self->end;
}

/* A socket with nothing to wait for is left out, or its hang-up would be reported without end. */
static struct pollfd watch_of(const side *self, const side *other) {
    short events =
        (short)((!self->is_over && !holds_bytes(self) ? POLLIN : 0) | (holds_bytes(other) ? POLLOUT : 0));
    return (struct pollfd){.fd = events != 0 ? self->socket : -1, .events = events};
}

void km_passage_watch(const km_passage *passage, struct pollfd out[KM_PASSAGE_WATCHES]) {
    const side *client = &passage->sides[CLIENT];
    const side *server = &passage->sides[SERVER];
    out[CLIENT] = passage->is_dialling ? (struct pollfd){.fd = -1} : watch_of(client, server);
    out[SERVER] = passage->is_dialling ? (struct pollfd){.fd = server->socket, .events = POLLOUT}
                                       : watch_of(server, client);
}

static void take_in(side *from, const side *to) {
    ssize_t got = recv(from->socket, from->bytes, sizeof from->bytes, 0);
    if (got < 0 && errno == EAGAIN)
        return;
    from->start = 0;
    from->end = got > 0 ? (size_t)got : 0;
    from->is_over = got <= 0;
    from->is_broken |= got < 0;
    if (from->is_over && !from->is_broken)
        shutdown(to->socket, SHUT_WR);
}

/* A peer that can't be written to may have sent something first, such as a refusal, so it is still read. */
static void pass_on(side *from, side *to) {
    ssize_t sent = send(to->socket, from->bytes + from->start, from->end - from->start, MSG_NOSIGNAL);
    if (sent >= 0)
        from->start += (size_t)sent;
    else if (errno != EAGAIN)
        from->is_over = to->is_broken = true;
}

static void copy(side *from, side *to) {
    if (!from->is_over && !holds_bytes(from))
        take_in(from, to);
    if (holds_bytes(from))
        pass_on(from, to);
}

static bool is_spent(const side *self, const side *other) {
    return self->is_over && (self->is_broken || other->is_over);
}

bool km_passage_advance(km_passage *passage, const struct pollfd polled[KM_PASSAGE_WATCHES]) {
    if (polled[CLIENT].revents == 0 && polled[SERVER].revents == 0)
        return true;
    if (passage->is_dialling)
        return finish_dialling(passage);
    side *client = &passage->sides[CLIENT];
    side *server = &passage->sides[SERVER];
    copy(client, server);
    copy(server, client);
    return !is_spent(client, server) && !is_spent(server, client);
}

bool km_passage_has_answered(const km_passage *passage) {
    return passage->sides[SERVER].is_over;
}

void km_passage_free(km_passage *passage) {
    bool is_whole = km_passage_has_answered(passage) && !passage->sides[CLIENT].is_broken &&
                    !passage->sides[SERVER].is_broken;
    for (size_t i = 0; i < KM_COUNT(passage->sides); i++) {
        if (is_whole)
            set_reset_on_close(passage->sides[i].socket, false);
        km_fd_drop(&passage->sides[i].socket);
    }
    km_fds_drop(&passage->untried);
    free(passage);
}
