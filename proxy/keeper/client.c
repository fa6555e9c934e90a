#include "proxy/keeper/client.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/file.h"
#include "base/memory.h"

typedef struct pending {
    km_keeper_request request;
    km_answered_fn *on_answer; /* NULL once cancelled */
    void *owner;
    struct pending *prev, *next;
} pending;

struct km_keeper_client {
    int socket;
    km_watch *watch;
    pending *queue; /* only the first has been sent, so the socket never fills */
};

/* A failure needs no handling here: the socket then reads as closed. */
static void send_request(int socket, km_keeper_request request) {
    km_socket_send(socket, (km_slice){(const char *)&request, sizeof request}, NULL);
}

/* False if there is none yet. */
static bool receive_answer(int socket, km_keeper_answer *answer) {
    ssize_t got = km_socket_receive(socket, &answer->error, sizeof(km_keeper_reply), &answer->fds);
    if (got < 0 && errno == EAGAIN)
        return false;
    if (got < 0)
        km_error_set_errno(&answer->error, "cannot hear from keymoat's keeper process");
    else if (got != (ssize_t)sizeof(km_keeper_reply))
        km_error_set(&answer->error, KM_E_SYSTEM, "keymoat's keeper process has ended");
    return true;
}

KM_RESULT km_keeper_ask_now(int socket, km_ask ask, km_keeper_answer *answer, km_error *err) {
    send_request(socket, (km_keeper_request){.ask = ask});
    receive_answer(socket, answer);
    *err = answer->error;
    return (km_status){err->code};
}

KM_RESULT km_keeper_answer_read(const km_keeper_answer *answer, size_t index, km_buffer *out, km_error *err) {
    if (answer->error.code != KM_E_NONE) {
        *err = answer->error;
        return (km_status){err->code};
    }
    if (index >= answer->fds.count)
        return km_fail(err, KM_E_SYSTEM, "the keeper's answer lacks a file");
    return km_fd_read(answer->fds.items[index], "the keeper's answer", KM_KEEPER_MAX_BYTES, out, err);
}

void km_keeper_answer_drop(km_keeper_answer *answer) {
    km_fds_drop(&answer->fds);
}

static void send_first(km_keeper_client *client) {
    if (client->queue != NULL)
        send_request(client->socket, client->queue->request);
    km_watch_set(client->watch, client->queue != NULL ? UV_READABLE : 0);
}

static void on_readable(void *owner, int events) {
    (void)events;
    km_keeper_client *client = owner;
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = {0};
    if (!receive_answer(client->socket, &answer))
        return;
    KM_AUTO(km_free_drop) pending *answered = client->queue;
    DL_DELETE(client->queue, answered);
    send_first(client);
    if (answered->on_answer != NULL)
        answered->on_answer(answered->owner, &answer);
}

KM_RESULT km_keeper_client_new(km_loop *loop, int socket, km_keeper_client **out, km_error *err) {
    km_keeper_client *client = KM_NEW(km_keeper_client);
    client->socket = socket;
    client->watch = km_watch_new(loop, socket, on_readable, client);
    if (client->watch == NULL) {
        free(client);
        return km_fail_errno(err, "cannot watch the keeper's socket");
    }
    *out = client;
    return KM_OK;
}

void km_keeper_client_free(km_keeper_client *client) {
    if (client == NULL)
        return;
    while (client->queue != NULL) {
        pending *first = client->queue;
        client->queue = first->next;
        free(first);
    }
    km_watch_free(client->watch);
    free(client);
}

void km_keeper_ask(km_keeper_client *client, km_keeper_request request, km_answered_fn *on_answer,
                   void *owner) {
    pending *added = KM_NEW(pending);
    *added = (pending){.request = request, .on_answer = on_answer, .owner = owner};
    DL_APPEND(client->queue, added);
    if (client->queue == added)
        send_first(client);
}

void km_keeper_cancel(km_keeper_client *client, const void *owner) {
    for (pending *entry = client->queue; entry != NULL; entry = entry->next)
        if (entry->owner == owner)
            entry->on_answer = NULL;
}
