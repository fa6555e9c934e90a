#include "tests/fuzz/leg_user.h"

#include <utlist.h>

#include "base/memory.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/http_checks.h"
#include "tests/fuzz/stage.h"

typedef enum { BEFORE_HEAD, IN_BODY, ENDED } progress;

/* One direction of a leg. */
typedef struct {
    progress at;
    bool has_length;
    uint64_t left;
} message;

/* Freed when its leg is released, so that the sanitizer sees any later event. */
typedef struct leg_user {
    km_leg *leg;
    const km_head *request; /* of a client's leg */
    message in, out;
    bool asks_head, asks_upgrade;
    bool has_read, has_failed, awaits_drain;
    struct leg_user *prev, *next;
} leg_user;

static leg_user *users;
static km_slice reaction;
static bool is_calling, is_reading_on;

static km_field fields[] = {{KM_SLICE_INIT("X-Plain"), KM_SLICE_INIT("a"), false},
                            {KM_SLICE_INIT("x-key"), KM_SLICE_INIT("b"), true}};

#define CALL(user, op, ...) (is_calling = true, (user)->leg->ops->op(__VA_ARGS__), is_calling = false)

static message message_after(const km_head *head) {
    if (km_head_is_interim(head))
        return (message){BEFORE_HEAD};
    return (message){head->has_body ? IN_BODY : ENDED, head->has_length && head->status != 101, head->length};
}

/* The kind's two low bits choose the framing. */
static km_head head_of_kind(uint8_t kind) {
    static const km_head framings[] = {{.has_body = false},
                                       {.has_body = true},
                                       {.has_body = true, .has_length = true, .length = 8},
                                       {.has_body = true, .has_length = true, .length = 70000}};
    km_head head = framings[kind % KM_COUNT(framings)];
    head.fields = (km_fields){fields, KM_COUNT(fields)};
    return head;
}

static void send_head(leg_user *user, const km_head *head) {
    user->out = message_after(head);
    CALL(user, send_head, user->leg, head);
}

static void send_response(leg_user *user, uint8_t kind) {
    enum { CLOSING = 4, INTERIM = 8, SWITCHING = 9 };
    km_head head = head_of_kind(kind);
    head.status = 200;
    head.has_body = head.has_body && !user->asks_head;
    head.closes_connection = (kind & CLOSING) != 0;
    head.ends_at_close = head.closes_connection && head.has_body && !head.has_length;
    if (kind == INTERIM)
        head.status = 103;
    if (kind == SWITCHING && user->asks_upgrade) {
        head = (km_head){.status = 101, .upgrade = KM_WEBSOCKET, .has_body = true, .ends_at_close = true};
        user->in = message_after(&head);
    }
    send_head(user, &head);
}

static void send_body(leg_user *user, uint8_t size) {
    static const char zeroes[1 << 15];
    size_t len = (size_t)1 << size;
    if (user->out.has_length) {
        len = KM_MIN(len, user->out.left);
        user->out.left -= len;
    }
    CALL(user, send_body, user->leg, (km_slice){zeroes, len});
}

static void send_end(leg_user *user, uint8_t kind) {
    km_ending ending = {.trailers = {fields, kind % 2}, .is_unconfirmed = kind == 2 && !user->out.has_length};
    user->out.at = ENDED;
    user->awaits_drain = false;
    CALL(user, send_end, user->leg, &ending);
}

static void set_reading(leg_user *user, bool is_reading) {
    user->has_read = user->has_read || is_reading;
    CALL(user, set_reading, user->leg, is_reading);
}

static void release(leg_user *user) {
    if (user->request != NULL)
        require_safe_head(user->request); /* which reads all of it */
    DL_DELETE(users, user);
    CALL(user, release, user->leg);
    free(user);
}

static void make_calls(leg_user *user, km_slice calls) {
    while (calls.len > 0) {
        uint8_t call = fuzz_take_byte(&calls);
        if (call == 'x') {
            release(user);
            return;
        }
        if (call == 'h' && user->out.at == BEFORE_HEAD)
            send_response(user, stage_take_argument(&calls));
        else if (call == 'b' && user->out.at == IN_BODY)
            send_body(user, stage_take_argument(&calls));
        else if (call == 'e' && user->out.at == IN_BODY && (!user->out.has_length || user->out.left == 0))
            send_end(user, stage_take_argument(&calls));
        else if (call == 'f' && user->out.at == IN_BODY)
            user->awaits_drain = user->leg->ops->is_full(user->leg);
        else if (call == 'r' || call == 'p')
            set_reading(user, call == 'r');
    }
}

static void react(leg_user *user) {
    km_slice calls = is_reading_on ? KM_SLICE("r") : reaction;
    reaction = (km_slice){0};
    make_calls(user, calls);
}

static void on_head(void *owner, km_head *response) {
    leg_user *user = owner;
    REQUIRE(!is_calling && !user->has_failed && user->in.at == BEFORE_HEAD);
    REQUIRE(response->status != 0 && (response->status != 101 || user->asks_upgrade));
    REQUIRE(!response->has_body || response->status == 101 ||
            km_response_has_body(response->status, user->asks_head));
    require_safe_head(response);
    user->in = message_after(response);
    if (response->status == 101)
        user->out = user->in;
    react(user);
}

static void on_body(void *owner, km_slice data) {
    leg_user *user = owner;
    REQUIRE(!is_calling && !user->has_failed && user->in.at == IN_BODY && user->has_read);
    REQUIRE(!user->in.has_length || data.len <= user->in.left);
    user->in.left -= data.len;
    free(km_slice_dup(data)); /* shows the sanitizer each byte */
    react(user);
}

static void on_end(void *owner, km_ending *ending) {
    leg_user *user = owner;
    REQUIRE(!is_calling && !user->has_failed && user->in.at == IN_BODY && user->has_read);
    REQUIRE(!user->in.has_length || user->in.left == 0);
    require_safe_fields(ending->trailers);
    user->in.at = ENDED;
    react(user);
}

static void on_drain(void *owner) {
    leg_user *user = owner;
    REQUIRE(!is_calling);
    user->awaits_drain = false;
    react(user);
}

static void on_error(void *owner, const km_error *err) {
    leg_user *user = owner;
    REQUIRE(!is_calling && err->code != KM_E_NONE && err->reason[0] != '\0');
    user->has_failed = true;
    if (user->leg->events->on_head != NULL || err->code == KM_E_SYSTEM)
        release(user);
    else
        react(user);
}

static leg_user *user_new(km_leg *leg, const km_leg_events *events, const km_head *request) {
    leg_user *user = KM_NEW(leg_user);
    user->leg = leg;
    user->asks_head = km_slice_eq(request->method, KM_SLICE("HEAD"));
    user->asks_upgrade = km_slice_eq(request->upgrade, KM_WEBSOCKET) && !request->has_body;
    leg->events = events;
    leg->user = user;
    DL_APPEND(users, user);
    return user;
}

void users_take_request(km_leg *client, const km_head *request, bool is_malformed) {
    static const km_leg_events events = {NULL, on_body, on_end, on_drain, on_error};
    REQUIRE(!is_calling);
    leg_user *user = user_new(client, &events, request);
    user->in = message_after(request);
    user->has_failed = is_malformed;
    if (is_malformed) {
        REQUIRE(request->method.len == 0 && request->fields.count == 0 && !request->has_body);
    } else {
        require_safe_head(request);
        user->request = request;
    }
    react(user);
}

void users_send_request(km_leg *upstream, uint8_t kind) {
    enum { HEAD = 4, UPGRADE = 8 };
    static const km_leg_events events = {on_head, on_body, on_end, on_drain, on_error};
    km_head head = head_of_kind(kind);
    head.method = km_slice_of(head.has_body ? "POST" : kind == HEAD ? "HEAD" : "GET");
    head.authority = KM_SLICE("a.test");
    head.target = KM_SLICE("/");
    if (kind == UPGRADE)
        head.upgrade = KM_WEBSOCKET;
    leg_user *user = user_new(upstream, &events, &head);
    user->has_read = true;
    send_head(user, &head);
}

size_t users_count(void) {
    size_t count = 0;
    for (const leg_user *user = users; user != NULL; user = user->next)
        count++;
    return count;
}

bool users_are_calling(void) {
    return is_calling;
}

void users_play(km_slice step) {
    if (km_slice_starts(step, KM_SLICE("n"))) {
        reaction = km_slice_skip(step, 1);
        return;
    }
    leg_user *user = users;
    for (uint8_t number = stage_take_argument(&step); user != NULL && number > 0; number--)
        user = user->next;
    if (user != NULL)
        make_calls(user, step);
}

void users_read_on(void) {
    is_reading_on = true;
    for (leg_user *user = users; user != NULL; user = user->next)
        set_reading(user, true);
}

void users_finish(void) {
    while (users != NULL) {
        REQUIRE(users->has_failed || (users->in.at == ENDED && !users->awaits_drain));
        release(users);
    }
    reaction = (km_slice){0};
    is_reading_on = false;
}
