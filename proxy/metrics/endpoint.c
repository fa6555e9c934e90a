#include "proxy/metrics/endpoint.h"

#include <unistd.h>
#include <utlist.h>

#include "base/memory.h"
#include "proxy/metrics/health.h"
#include "proxy/wire/h1_server.h"

enum { MAX_VISITORS = 32, MAX_SOCKETS = 64, PATIENCE_MS = 10000 };
#define MEMORY_BUDGET KM_MIB(256)
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define EXPOSITION "text/plain; version=0.0.4; charset=utf-8"

typedef struct visitor {
    struct km_metrics_endpoint *endpoint;
    km_server *server;
    km_timer *patience;
    km_leg *leg; /* NULL unless it waits for an answer */
    bool wants_metrics, wants_body;
    uint64_t survey_number; /* the first that began after it asked */
    struct visitor *prev, *next;
} visitor;

/* It has a share of its own, so that no flood at another door can fail a health check. */
typedef struct km_metrics_endpoint {
    km_resident resident;
    km_share share;
    visitor *visitors; /* oldest first */
    km_health health;

    km_round round; /* one at a time, however many ask, and however long a worker is stuck */
    km_survey survey;
    uint64_t surveys_begun;
    bool is_surveying, wants_meters, is_evicted;
} endpoint;

static void release_leg(visitor *self) {
    self->leg->ops->release(self->leg);
    self->leg = NULL;
}

static void answer(visitor *self, unsigned status, const char *type, km_slice body) {
    km_field fields[] = {{.name = KM_SLICE("content-type"), .value = km_slice_of(type)},
                         {.name = KM_SLICE("cache-control"), .value = KM_SLICE("no-store")},
                         {.name = KM_SLICE("allow"), .value = KM_SLICE("GET, HEAD")}};
    km_leg *leg = self->leg;
    leg->ops->send_head(leg, &(km_head){.status = status,
                                        .fields = {fields, KM_COUNT(fields)},
                                        .has_body = self->wants_body,
                                        .has_length = true,
                                        .length = body.len});
    if (self->wants_body) {
        leg->ops->send_body(leg, body);
        leg->ops->send_end(leg, &(km_ending){0});
    }
    release_leg(self);
}

static void answer_in_words(visitor *self, unsigned status, const char *words) {
    KM_AUTO(km_free_drop) char *line = km_format("%s\n", words);
    answer(self, status, PLAIN_TEXT, km_slice_of(line));
}

static void answer_from_survey(visitor *self, km_buffer *exposition) {
    endpoint *owner = self->endpoint;
    km_error err;
    if (self->wants_metrics && km_share_is_spent(&owner->share)) {
        answer_in_words(self, 503, "too many earlier answers are still unread");
    } else if (self->wants_metrics) {
        if (km_buffer_len(exposition) == 0)
            km_survey_expose(&owner->survey, exposition);
        answer(self, 200, EXPOSITION, km_buffer_slice(exposition));
    } else if (km_failed(km_health_check(&owner->health, &owner->survey, owner->resident.worker, &err))) {
        answer_in_words(self, 503, err.reason);
    } else {
        answer_in_words(self, 200, "ok");
    }
}

static void begin_survey_if_wanted(endpoint *self) {
    bool is_wanted = false;
    if (self->is_surveying)
        return;
    self->wants_meters = false;
    for (const visitor *each = self->visitors; each != NULL; each = each->next) {
        is_wanted |= each->leg != NULL;
        self->wants_meters |= each->leg != NULL && each->wants_metrics;
    }
    if (!is_wanted)
        return;
    self->is_surveying = true;
    self->surveys_begun++;
    km_round_start(&self->round, self->resident.worker);
}

static void leave_if_free(endpoint *self) {
    if (!self->is_evicted || self->is_surveying)
        return;
    self->resident.worker->fleet->metrics_endpoint = NULL;
    km_resident_leave(&self->resident);
    free(self);
}

static void on_visit(km_round *round, km_worker *worker) {
    endpoint *self = KM_OWNER(round, endpoint, round);
    km_survey_visit(&self->survey, worker, self->wants_meters);
}

static void on_surveyed(km_round *round) {
    endpoint *self = KM_OWNER(round, endpoint, round);
    KM_AUTO(km_buffer_drop) km_buffer exposition = {0};
    for (visitor *each = self->visitors; each != NULL; each = each->next)
        if (each->leg != NULL && each->survey_number <= self->surveys_begun)
            answer_from_survey(each, &exposition);
    km_survey_drop(&self->survey);
    self->is_surveying = false;
    begin_survey_if_wanted(self);
    leave_if_free(self);
}

static void on_leg_error(void *user, const km_error *err) {
    (void)err;
    release_leg(user);
}

static void on_leg_drain(void *user) {
    (void)user;
}

static void on_request(void *owner, km_leg *client, km_head *request, const km_error *fault) {
    static const km_leg_events events = {.on_drain = on_leg_drain, .on_error = on_leg_error};
    visitor *self = owner;
    client->events = &events;
    client->user = self;
    self->leg = client;
    self->wants_body = !km_slice_eq(request->method, KM_SLICE("HEAD"));
    self->wants_metrics = km_slice_eq(km_head_path(request), KM_SLICE("/metrics"));
    self->survey_number = self->endpoint->surveys_begun + 1;
    km_timer_start(self->patience, PATIENCE_MS);
    if (fault != NULL)
        answer_in_words(self, km_code_http_status(fault->code), "the request is malformed, or over a limit");
    else if (!self->wants_metrics && !km_slice_eq(km_head_path(request), KM_SLICE("/healthz")))
        answer_in_words(self, 404, "keymoat has only /metrics and /healthz here");
    else if (self->wants_body && !km_slice_eq(request->method, KM_SLICE("GET")))
        answer_in_words(self, 405, "use GET");
    else
        begin_survey_if_wanted(self->endpoint);
}

static void on_close(void *owner) {
    visitor *self = owner;
    DL_DELETE(self->endpoint->visitors, self);
    km_timer_free(self->patience);
    free(self);
}

static void send_away(visitor *self) {
    self->server->abort(self->server, &(km_error){.code = KM_E_SYSTEM});
}

static void on_out_of_patience(void *owner) {
    visitor *self = owner;
    if (self->leg != NULL)
        answer_in_words(self, 503, "a worker has not answered for 10 s");
    else
        send_away(self);
}

static void on_evict(km_resident *resident) {
    endpoint *self = KM_OWNER(resident, endpoint, resident);
    while (self->visitors != NULL)
        send_away(self->visitors);
    km_stream_close_all(&self->share);
    self->is_evicted = true;
    leave_if_free(self);
}

static endpoint *endpoint_of(km_worker *worker) {
    if (worker->fleet->metrics_endpoint != NULL)
        return worker->fleet->metrics_endpoint;
    endpoint *self = worker->fleet->metrics_endpoint = KM_NEW(endpoint);
    self->resident.on_evict = on_evict;
    self->share = (km_share){.loop = &worker->loop, .max_sockets = MAX_SOCKETS, .max_bytes = MEMORY_BUDGET};
    self->round = (km_round){.visit = on_visit, .done = on_surveyed};
    km_resident_move_in(&self->resident, worker);
    return self;
}

/* The oldest gives way, so that idle connections can't keep a prompt one out. */
static void make_room(endpoint *self) {
    size_t count = 0;
    const visitor *each = NULL;
    DL_COUNT(self->visitors, each, count);
    if (count >= MAX_VISITORS)
        send_away(self->visitors);
    if (self->share.sockets >= MAX_SOCKETS) /* the rest have their answers, and have not hung up */
        km_stream_close_lingerer(&self->share);
}

void km_metrics_welcome(km_worker *worker, int socket) {
    static const km_server_events events = {.on_request = on_request, .on_close = on_close};
    if (worker->is_closing) {
        close(socket);
        return;
    }
    endpoint *owner = endpoint_of(worker);
    make_room(owner);
    km_stream *stream = km_stream_accept(&owner->share, socket);
    if (stream == NULL)
        return;
    visitor *self = KM_NEW(visitor);
    *self = (visitor){.endpoint = owner, .patience = km_timer_new(&worker->loop, on_out_of_patience, self)};
    DL_APPEND(owner->visitors, self);
    km_timer_start(self->patience, PATIENCE_MS);
    self->server = km_h1_serve_once(stream, &events, self);
}
