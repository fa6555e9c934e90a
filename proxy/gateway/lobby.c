#include "proxy/gateway/lobby.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/gateway/bearer.h"

enum { FAREWELL_MS = 5000, SPARE_LINE_END_BYTES = 2 };
#define MAX_LOBBY_BYTES KM_MIB(16)
#define MAX_DISCARDED_BYTES KM_MIB(1)

typedef struct km_guest {
    km_resident resident;
    km_visit *visit;
    km_h1_reader reader;
    size_t read_bytes; /* of those that its stream keeps for the run to read again */
    size_t discarded_bytes;
    bool is_refused;
    km_job job;
    struct km_guest *prev, *next;
} guest;

static km_share *share_of(km_worker *worker) {
    km_share *share = &worker->fleet->lobby.share;
    if (share->loop == NULL)
        *share = (km_share){.loop = &worker->loop, .max_bytes = SIZE_MAX};
    return share;
}

/* Returns its visit. */
static km_visit *check_out(guest *self) {
    km_visit *visit = self->visit;
    km_lobby *lobby = &visit->fleet->lobby;
    DL_DELETE(lobby->guests, self);
    lobby->count--;
    lobby->bytes -= self->read_bytes;
    km_job_cancel(&self->job);
    km_h1_reader_close(&self->reader);
    km_resident_leave(&self->resident);
    free(self);
    return visit;
}

static void dismiss(guest *self) {
    km_visit *visit = check_out(self);
    km_stream_close(visit->stream, KM_CLOSE_NOW);
    visit->stream = NULL;
    km_visit_free(visit);
}

static void make_room(const guest *spared) {
    const km_fleet *fleet = spared->visit->fleet;
    const km_lobby *lobby = &fleet->lobby;
    for (guest *oldest = lobby->guests, *next = NULL;
         oldest != NULL && (lobby->count > km_visit_limit(fleet) || lobby->bytes > MAX_LOBBY_BYTES);
         oldest = next) {
        next = oldest->next;
        if (oldest != spared)
            dismiss(oldest);
    }
}

/* It stays a guest until it hangs up, since closing with input unread would reset the answer away. */
static void refuse(guest *self) {
    km_stream *stream = self->visit->stream;
    self->is_refused = true;
    km_visit_answer_refusal(self->visit);
    km_stream_end(stream, true);
    km_stream_set_deadline(stream, FAREWELL_MS);
}

static void on_admitted(km_job *job) {
    guest *self = KM_OWNER(job, guest, job);
    km_stream_leave(self->visit->stream);
    km_bearer_send(check_out(self));
}

/* Takes a CONNECT's head, and leaves any other request whole. */
static size_t on_data(void *owner, km_slice data) {
    guest *self = owner;
    km_visit *visit = self->visit;
    if (self->is_refused) {
        self->discarded_bytes += data.len;
        km_stream_set_reading(visit->stream, self->discarded_bytes < MAX_DISCARDED_BYTES);
        return data.len;
    }
    km_slice rest = km_slice_skip(data, self->read_bytes);
    km_h1_event event = km_h1_reader_read(&self->reader, &rest, &visit->refusal);
    visit->fleet->lobby.bytes += data.len - rest.len - self->read_bytes;
    self->read_bytes = data.len - rest.len;
    make_room(self);
    if (event == KM_H1_MORE)
        return 0;
    if (event == KM_H1_FAULT)
        km_error_prefix(&visit->refusal, "the request is malformed");
    if (event == KM_H1_FAULT ||
        km_failed(km_visit_read(visit, &self->reader, self->resident.worker->edition, &visit->refusal))) {
        refuse(self);
        return data.len;
    }
    km_stream_set_reading(visit->stream, false);
    km_defer(&self->resident.worker->loop, KM_PHASE_WORK, &self->job);
    return visit->destination.is_tunnel ? self->read_bytes : 0;
}

static void on_all_sent(km_job *job) {
    guest *self = KM_OWNER(job, guest, job);
    if (!km_stream_has_unsent(self->visit->stream)) /* else it has until its deadline to read that */
        dismiss(self);
}

/* One that only half closed still gets its refusal, which goes out earlier in this turn. */
static void on_eof(void *owner, bool is_confirmed) {
    (void)is_confirmed;
    guest *self = owner;
    self->job.run = on_all_sent;
    km_defer(&self->resident.worker->loop, KM_PHASE_TIDY, &self->job);
}

static void on_error(void *owner, const char *cause) {
    (void)cause;
    dismiss(owner);
}

static void on_deadline(void *owner) {
    guest *self = owner;
    if (self->is_refused || self->read_bytes <= SPARE_LINE_END_BYTES) {
        dismiss(self);
        return;
    }
    km_error_set(&self->visit->refusal, KM_E_BAD_REQUEST, "the request's head was not finished in time");
    refuse(self);
}

static void on_drain(km_resident *resident) {
    const guest *self = KM_OWNER(resident, guest, resident);
    km_stream_set_deadline(self->visit->stream, self->is_refused ? KM_LAST_CALL_MS : KM_FIRST_CALL_MS);
}

static void on_evict(km_resident *resident) {
    dismiss(KM_OWNER(resident, guest, resident));
}

/* The visit's stream is in the lobby's share. */
static void check_in(km_visit *visit, km_worker *worker) {
    static const km_stream_events events = {
        .on_data = on_data, .on_eof = on_eof, .on_deadline = on_deadline, .on_error = on_error};
    guest *self = KM_NEW(guest);
    self->resident = (km_resident){.on_drain = on_drain, .on_evict = on_evict};
    self->visit = visit;
    self->job.run = on_admitted;
    km_h1_reader_open(&self->reader, HTTP_REQUEST, NULL, NULL);
    km_resident_move_in(&self->resident, worker);
    DL_APPEND(visit->fleet->lobby.guests, self);
    visit->fleet->lobby.count++;
    km_stream_own(visit->stream, &events, self);
    km_stream_set_deadline(visit->stream, KM_HEAD_TIMEOUT_MS);
    if (visit->refusal.code != KM_E_NONE)
        refuse(self);
    make_room(self);
}

static bool find_peer(int socket, km_peer *out) {
    km_sockaddr name = {0};
    socklen_t size = sizeof name;
    km_address address;
    uint16_t port = 0;
    if (getpeername(socket, &name.any, &size) < 0 || !km_sockaddr_split(&name.any, &address, &port))
        return false;
    *out = km_peer_of(&address, port);
    return true;
}

void km_lobby_welcome(km_worker *worker, int socket) {
    km_peer peer;
    if (!find_peer(socket, &peer)) { /* it has gone already */
        km_fd_drop(&socket);
        return;
    }
    km_stream *stream = km_stream_accept(share_of(worker), socket);
    if (stream == NULL)
        return;
    km_stream_probe(stream);
    check_in(km_visit_new(worker->fleet, stream, &peer), worker);
}

static void on_return(km_letter *letter, km_worker *worker) {
    km_visit *visit = KM_OWNER(letter, km_visit, letter);
    if (km_stream_join(visit->stream, share_of(worker))) {
        check_in(visit, worker);
        return;
    }
    visit->stream = NULL;
    km_visit_free(visit);
}

static void send_back(km_visit *visit) {
    visit->letter.open = on_return;
    km_worker_post(visit->fleet->workers[0], &visit->letter);
}

void km_lobby_take_back(km_worker *worker, km_stream *stream, const km_peer *peer) {
    send_back(km_visit_new(worker->fleet, stream, peer));
}

void km_lobby_turn_away(km_visit *visit, const km_error *why) {
    visit->refusal = *why;
    send_back(visit);
}
