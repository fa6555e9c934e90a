/* The visitors of `judge.return`: their number, their way to a ticket's worker, and their end. */
#include "proxy/judge/door.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "proxy/judge/hearing.h"
#include "proxy/judge/visitor.h"

enum { MAX_VISITORS = 512, VISIT_MS = 30000 };

static void leave_door(km_visitor *visitor) {
    km_job_cancel(&visitor->job);
    DL_DELETE(visitor->door->visitors, visitor);
    visitor->door = NULL;
}

static void free_visitor(km_visitor *visitor) {
    km_h1_reader_close(&visitor->reader);
    free(visitor);
}

void km_visitor_dismiss(km_visitor *visitor) {
    km_stream_close(visitor->stream, visitor->is_refused ? KM_CLOSE_FLUSH : KM_CLOSE_NOW);
    leave_door(visitor);
    free_visitor(visitor);
}

km_ca *km_return_door_ca(km_return_door *door) {
    const km_lasting_ca *lasting = door->resident.worker->edition->lasting_ca;
    if (lasting != NULL && door->ca != NULL && km_ca_certificate(door->ca) == lasting->certificate)
        return door->ca;
    km_ca_free(door->ca);
    door->ca = NULL;
    km_error unused;
    return lasting != NULL && !km_failed(km_ca_from_lasting(lasting, &door->ca, &unused)) ? door->ca : NULL;
}

static void close_door(km_resident *resident) {
    km_return_door *door = KM_OWNER(resident, km_return_door, resident);
    for (km_visitor *visitor = door->visitors, *next = NULL; visitor != NULL; visitor = next) {
        next = visitor->next;
        km_visitor_dismiss(visitor);
    }
    SSL_CTX_free(door->tls);
    km_ca_free(door->ca);
    resident->worker->return_door = NULL;
    km_resident_leave(resident);
    free(door);
}

static km_return_door *door_of(km_worker *worker) {
    if (worker->return_door != NULL)
        return worker->return_door;
    km_return_door *door = worker->return_door = KM_NEW(km_return_door);
    door->share = (km_share){.loop = &worker->loop,
                             .max_sockets = KM_MIN(MAX_VISITORS, worker->fleet->sockets_per_door),
                             .takes_turns = true,
                             .max_bytes = SIZE_MAX}; /* the limits on a handshake and a head bound it */
    door->tls = km_tls_server_context();
    door->resident.on_evict = close_door;
    km_resident_move_in(&door->resident, worker);
    return door;
}

/* The oldest gives way, so connections that say nothing can't keep the judge out. */
static void enter_door(km_visitor *visitor, km_return_door *door) {
    km_visitor *oldest = door->visitors;
    visitor->door = door;
    DL_APPEND(door->visitors, visitor);
    if (oldest == NULL || door->share.sockets <= door->share.max_sockets)
        return;
    km_error why;
    km_error_set(&why, KM_E_RATE_LIMITED, "it was the oldest of over %zu connections without a ticket",
                 door->share.max_sockets);
    km_visitor_record_refusal(oldest, &why);
    km_visitor_dismiss(oldest);
}

void km_visitor_listen(km_visitor *visitor, const km_stream_events *events) {
    uint64_t now_ms = km_loop_now_ms(visitor->door->share.loop);
    km_stream_own(visitor->stream, events, visitor);
    km_stream_set_deadline(visitor->stream, KM_MAX(visitor->deadline_ms, now_ms + 1) - now_ms);
}

void km_return_welcome(km_worker *worker, int socket) {
    km_return_door *door = door_of(worker);
    km_sockaddr peer = {0};
    socklen_t size = sizeof peer;
    km_address address = {0};
    if (getpeername(socket, &peer.any, &size) == 0)
        km_sockaddr_split(&peer.any, &address, NULL);
    km_stream *stream = km_stream_accept(&door->share, socket);
    if (stream == NULL)
        return;
    km_visitor *visitor = KM_NEW(km_visitor);
    visitor->stream = stream;
    visitor->address = address;
    visitor->deadline_ms = km_loop_now_ms(&worker->loop) + VISIT_MS;
    enter_door(visitor, door);
    km_visitor_greet(visitor);
}

static void on_turned_back(km_letter *letter, km_worker *worker) {
    km_visitor *visitor = KM_OWNER(letter, km_visitor, letter);
    km_return_door *door = worker->return_door;
    if (door == NULL)
        km_stream_discard(visitor->stream);
    if (door == NULL || !km_stream_join(visitor->stream, &door->share)) {
        free_visitor(visitor);
        return;
    }
    enter_door(visitor, door);
    km_visitor_refuse(visitor, &visitor->refusal);
}

static void on_arrival(km_letter *letter, km_worker *worker) {
    km_visitor *visitor = KM_OWNER(letter, km_visitor, letter);
    if (!km_failed(km_hearing_claim(worker, &visitor->arrival, visitor->stream, &visitor->refusal))) {
        free_visitor(visitor);
        return;
    }
    letter->open = on_turned_back;
    km_worker_post(worker->fleet->workers[0], letter);
}

static void set_out(km_job *job) {
    km_visitor *visitor = KM_OWNER(job, km_visitor, job);
    const km_field *ticket = km_fields_find(visitor->reader.head.fields, KM_TICKET_FIELD);
    km_worker *home =
        ticket != NULL ? km_ticket_home(visitor->door->resident.worker->fleet, ticket->value) : NULL;
    if (home == NULL) {
        km_error why;
        km_error_set(&why, KM_E_REQUEST_NOT_ALLOWED, "the request has %s in the header %s",
                     ticket == NULL ? "nothing" : "no ticket of this proxy", KM_TICKET_FIELD.ptr);
        km_visitor_refuse(visitor, &why);
        return;
    }
    km_stream_leave(visitor->stream);
    leave_door(visitor);
    visitor->letter.open = on_arrival;
    km_worker_post(home, &visitor->letter);
}

void km_visitor_send_on(km_visitor *visitor) {
    km_stream_set_reading(visitor->stream, false);
    visitor->job.run = set_out;
    km_defer(visitor->door->share.loop, KM_PHASE_WORK, &visitor->job);
}
