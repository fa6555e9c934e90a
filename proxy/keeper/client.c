#include "proxy/keeper/client.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/file.h"
#include "base/memory.h"

enum {
    /* The keeper may start a process for each request, which goes on though its run has ended. So only so
     * many for one source are with it at once, and a slow source holds up no other. */
    MAX_ASKED_OF_SOURCE = 16,
    FORSAKEN_MS = 10 * 60 * 1000, /* a process that was killed never answers */
};

typedef struct pending {
    km_keeper_request request;
    km_answered_fn *on_answer; /* NULL once it is cancelled */
    void *owner;
    bool is_held_back, is_sent;
    uint64_t cancelled_ms;
    struct pending *next;
} pending;

struct km_keeper_client {
    km_loop *loop;
    int socket;
    km_watch *watch;
    uint64_t last_id;
    bool is_lost;
    pending *requests; /* oldest first */
};

/* False if the socket is full. Another failure needs no handling here: the socket then reads as closed. */
static bool send_request(int socket, km_keeper_request request) {
    return km_socket_send(socket, (km_slice){(const char *)&request, sizeof request}, NULL) >= 0 ||
           errno != EAGAIN;
}

/* False if there is none yet. `id` is 0 if none will ever come. */
static bool receive_answer(int socket, km_keeper_answer *answer, uint64_t *id) {
    km_keeper_reply reply = {0};
    ssize_t got = km_socket_receive(socket, &reply, sizeof reply, &answer->fds);
    if (got < 0 && errno == EAGAIN)
        return false;
    *id = reply.id;
    answer->stamp = reply.stamp;
    answer->error = reply.error;
    if (got < 0 && errno != ECONNRESET)
        km_error_set_errno(&answer->error, "cannot hear from keymoat's keeper process");
    else if (got != (ssize_t)sizeof reply)
        km_error_set(&answer->error, KM_E_SYSTEM, "keymoat's keeper process has ended");
    return true;
}

KM_RESULT km_keeper_ask_now(int socket, km_ask ask, km_keeper_answer *answer, km_error *err) {
    uint64_t id = 0;
    send_request(socket, (km_keeper_request){.ask = ask});
    receive_answer(socket, answer, &id);
    *err = answer->error;
    return (km_status){err->code};
}

KM_RESULT km_keeper_ask_for_descriptor(int socket, km_ask ask, int *fd, km_error *err) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = {0};
    KM_TRY(km_keeper_ask_now(socket, ask, &answer, err));
    if (answer.fds.count == 0)
        return km_fail(err, KM_E_SYSTEM, "the keeper's answer lacks a descriptor");
    *fd = km_fd_take(&answer.fds.items[0]);
    return KM_OK;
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

KM_RESULT km_keeper_answer_reading(const km_keeper_answer *answer, km_reading *out, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer packed = {.is_sensitive = true};
    KM_TRY(km_keeper_answer_read(answer, 0, &packed, err));
    return km_reading_unpack(km_buffer_slice(&packed), out, err);
}

void km_keeper_answer_drop(km_keeper_answer *answer) {
    km_fds_drop(&answer->fds);
}

static void send_more(km_keeper_client *client) {
    bool is_full = false;
    for (pending *entry = client->requests; entry != NULL && !is_full; entry = entry->next) {
        if (entry->is_held_back)
            continue;
        entry->is_sent = entry->is_sent || send_request(client->socket, entry->request);
        is_full = !entry->is_sent;
    }
    /* Answers to cancelled requests are read too, or they would fill the line and stall the keeper. */
    bool expects_more = !client->is_lost || client->requests != NULL;
    km_watch_set(client->watch, (expects_more ? UV_READABLE : 0) | (is_full ? UV_WRITABLE : 0));
}

static bool have_same_source(const pending *a, const pending *b) {
    return a->request.ask == b->request.ask && a->request.index == b->request.index;
}

/* The oldest that was held back for it takes its place. */
static pending *unlink_pending(km_keeper_client *client, pending **link) {
    pending *entry = *link;
    *link = entry->next;
    for (pending *heir = client->requests; heir != NULL && !entry->is_held_back; heir = heir->next)
        if (heir->is_held_back && have_same_source(heir, entry)) {
            heir->is_held_back = false;
            break;
        }
    return entry;
}

static pending *take_pending(km_keeper_client *client, uint64_t id) {
    pending **link = &client->requests;
    while (*link != NULL && id != 0 && (*link)->request.id != id)
        link = &(*link)->next;
    return *link != NULL ? unlink_pending(client, link) : NULL;
}

static void on_ready(void *owner, int events) {
    (void)events;
    km_keeper_client *client = owner;
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = {0};
    uint64_t id = 0;
    bool has_news = receive_answer(client->socket, &answer, &id);
    client->is_lost |= has_news && id == 0;
    KM_AUTO(km_free_drop) pending *answered = has_news ? take_pending(client, id) : NULL;
    send_more(client);
    if (answered != NULL && answered->on_answer != NULL)
        answered->on_answer(answered->owner, &answer);
}

KM_RESULT km_keeper_client_new(km_loop *loop, int socket, km_keeper_client **out, km_error *err) {
    km_keeper_client *client = KM_NEW(km_keeper_client);
    client->loop = loop;
    client->socket = socket;
    client->watch = km_watch_new(loop, socket, on_ready, client);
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
    while (client->requests != NULL)
        free(take_pending(client, 0));
    km_watch_free(client->watch);
    free(client);
}

void km_keeper_ask(km_keeper_client *client, km_keeper_request request, km_answered_fn *on_answer,
                   void *owner) {
    pending *added = KM_NEW(pending);
    request.id = ++client->last_id;
    *added = (pending){.request = request, .on_answer = on_answer, .owner = owner};
    size_t asked = 0;
    for (const pending *entry = client->requests; entry != NULL; entry = entry->next)
        asked += have_same_source(entry, added);
    added->is_held_back = asked >= MAX_ASKED_OF_SOURCE;
    LL_APPEND(client->requests, added);
    send_more(client);
}

void km_keeper_cancel(km_keeper_client *client, const void *owner) {
    uint64_t now_ms = km_loop_now_ms(client->loop);
    for (pending **link = &client->requests; *link != NULL;) {
        pending *entry = *link;
        if (entry->on_answer != NULL && entry->owner == owner) {
            entry->on_answer = NULL;
            entry->cancelled_ms = now_ms;
        }
        if (entry->on_answer == NULL && (!entry->is_sent || now_ms - entry->cancelled_ms >= FORSAKEN_MS))
            free(unlink_pending(client, link));
        else
            link = &entry->next;
    }
    send_more(client);
}
