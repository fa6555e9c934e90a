#include "cli/operator.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/run_sockets.h"
#include "rules/amount.h"
#include "sandbox/deadline.h"
#include "sandbox/proxy_link.h"

enum { DEFAULT_TIMEOUT_MS = 10000, REPLY_MARGIN_MS = 10000, MAX_AT_ONCE = 256 };

typedef struct {
    const char *path;
    int socket; /* -1 once it is over */
    km_inbox inbox;
} call;

typedef struct {
    const km_operator_request *request;
    const json_t *message;
    uint64_t timeout_ms;
    bool is_to_server;
    km_operator_replies *replies;
    km_error failure;
} inquiry;

static bool is_settled(const inquiry *self) {
    return self->request->ends_at_first_ok &&
           (json_array_size(self->replies->granted) > 0 || self->failure.code != KM_E_NONE);
}

static void hang_up(call *each) {
    km_fd_drop(&each->socket);
    km_inbox_drop(&each->inbox);
}

static void note_silence(inquiry *self, const call *each, const char *why) {
    if (self->is_to_server) {
        km_error_set(&self->failure, KM_E_SYSTEM, "no answer from the server at %s: %s", each->path, why);
        return;
    }
    km_say("no answer from the run at %s: %s", each->path, why);
    self->replies->silent++;
}

/* By way of a descriptor, as the path may be too long for an address. It doesn't wait for room in a backlog.
 */
static bool connect_to(call *each) {
    KM_AUTO(km_fd_drop) int file = open(each->path, O_PATH | O_CLOEXEC);
    if (file < 0)
        return false;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
    each->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return each->socket >= 0 && connect(each->socket, (const struct sockaddr *)&address, sizeof address) == 0;
}

/* A failure to send shows as the socket's closing, after any refusal that the proxy sent first. */
static void begin(inquiry *self, call *each) {
    km_error unused;
    if (connect_to(each)) {
        if (km_failed(km_message_send(each->socket, self->message, NULL, &unused)))
            shutdown(each->socket, SHUT_WR);
        return;
    }
    if (self->is_to_server || (errno != ENOENT && errno != ECONNREFUSED))
        note_silence(self, each, strerror(errno));
    else if (errno == ECONNREFUSED)
        km_run_socket_clear(each->path);
    hang_up(each);
}

static bool has_code(const json_t *reply, km_code code) {
    const char *name = json_string_value(json_object_get(reply, "code"));
    return name != NULL && strcmp(name, km_code_name(code)) == 0;
}

/* A lone run in another network namespace refuses every op, which must not spoil the others' answers. */
static void take_reply(inquiry *self, const call *each, json_t *reply) {
    KM_AUTO(km_free_drop) char *reason = km_proxy_message_of(reply);
    if (json_is_true(json_object_get(reply, "ok")))
        json_array_append(self->replies->granted, reply);
    else if (!self->is_to_server && has_code(reply, KM_E_CALLER_NOT_ALLOWED))
        note_silence(self, each, reason);
    else if (!has_code(reply, KM_E_NOT_FOUND))
        km_error_set(&self->failure, KM_E_CONTROL, "%s", reason);
}

static KM_RESULT receive(inquiry *self, call *each, km_error *err) {
    KM_TRY(km_inbox_fill(&each->inbox, each->socket, err));
    while (each->socket >= 0) {
        KM_AUTO(km_json_drop) json_t *message = NULL;
        KM_TRY(km_inbox_take(&each->inbox, &message, err));
        if (message == NULL)
            break;
        if (json_object_get(message, "event") != NULL)
            continue;
        take_reply(self, each, message);
        hang_up(each);
    }
    return KM_OK;
}

/* A lone run that hangs up has just ended. */
static void hear(inquiry *self, call *each) {
    km_error err;
    if (!km_failed(receive(self, each, &err)))
        return;
    if (self->is_to_server)
        note_silence(self, each, err.reason);
    hang_up(each);
}

/* False once there is nothing more to wait for. */
static bool take_turn(inquiry *self, call *calls, size_t count, km_deadline deadline) {
    struct pollfd watched[MAX_AT_ONCE];
    bool is_any_open = false;
    for (size_t i = 0; i < count; i++) {
        watched[i] = (struct pollfd){.fd = calls[i].socket, .events = POLLIN};
        is_any_open |= calls[i].socket >= 0;
    }
    if (!is_any_open || is_settled(self) ||
        TEMP_FAILURE_RETRY(poll(watched, count, km_deadline_left_ms(deadline))) <= 0)
        return false;
    for (size_t i = 0; i < count; i++)
        if (watched[i].revents != 0)
            hear(self, &calls[i]);
    return true;
}

static void ask_batch(inquiry *self, char *const *paths, size_t count) {
    call calls[MAX_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        calls[i] = (call){.path = paths[i], .socket = -1};
        begin(self, &calls[i]);
    }
    km_deadline deadline = km_deadline_after((int64_t)self->timeout_ms);
    while (take_turn(self, calls, count, deadline))
        continue;
    KM_AUTO(km_free_drop)
    char *why =
        km_format("waited %s; it may be stopped%s", km_amount_format(KM_AMOUNT_TIME, self->timeout_ms).text,
                  self->request->ends_at_first_ok ? ", and may still do as you asked when it goes on" : "");
    for (size_t i = 0; i < count; i++) {
        if (calls[i].socket >= 0 && !is_settled(self))
            note_silence(self, &calls[i], why);
        hang_up(&calls[i]);
    }
}

static KM_RESULT read_timeout(const char *text, uint64_t *timeout_ms, km_error *err) {
    *timeout_ms = DEFAULT_TIMEOUT_MS;
    if (text != NULL &&
        (km_failed(km_amount_parse(KM_AMOUNT_TIME, "--timeout", km_slice_of(text), timeout_ms, err)) ||
         *timeout_ms == 0))
        return km_fail(err, KM_E_USAGE, "--timeout needs a time above zero, such as 30s");
    return KM_OK;
}

static json_t *compose(const km_operator_request *request, uint64_t timeout_ms) {
    json_t *message =
        km_must(json_pack("{s:i, s:i, s:s}", "v", KM_CONTROL_VERSION, "id", 1, "op", request->op));
    if ((request->members != NULL && json_object_update(message, request->members) < 0) ||
        (request->waits && json_object_set_new(message, "wait_ms", json_integer((json_int_t)timeout_ms)) < 0))
        km_out_of_memory();
    return message;
}

KM_RESULT km_operator_ask(const km_arguments *arguments, const km_operator_request *request,
                          km_operator_replies *out, km_error *err) {
    *out = (km_operator_replies){.granted = km_must(json_array())};
    uint64_t timeout_ms = 0;
    KM_TRY(read_timeout(arguments->timeout, &timeout_ms, err));
    KM_AUTO(km_json_drop) json_t *message = compose(request, timeout_ms);
    inquiry self = {.request = request,
                    .message = message,
                    .timeout_ms = timeout_ms + (request->waits ? REPLY_MARGIN_MS : 0),
                    .is_to_server = arguments->socket_path != NULL,
                    .replies = out};
    KM_AUTO(km_strings_drop) km_strings paths = {0};
    if (self.is_to_server)
        km_strings_add(&paths, km_slice_of(arguments->socket_path));
    else
        km_run_sockets_list(&paths);
    for (size_t first = 0; first < paths.count && !is_settled(&self); first += MAX_AT_ONCE)
        ask_batch(&self, paths.items + first, KM_MIN(paths.count - first, (size_t)MAX_AT_ONCE));
    if (request->ends_at_first_ok && json_array_size(out->granted) > 0)
        return KM_OK;
    *err = self.failure;
    return (km_status){self.failure.code};
}

json_t *km_operator_gather(const km_operator_replies *replies, const char *member) {
    json_t *all = km_must(json_array());
    for (size_t i = 0; i < json_array_size(replies->granted); i++)
        json_array_extend(all, json_object_get(json_array_get(replies->granted, i), member));
    return all;
}

void km_operator_replies_drop(km_operator_replies *replies) {
    km_json_drop(&replies->granted);
}

int km_operator_complain(const km_error *err) {
    km_say("%s", err->reason);
    return err->code == KM_E_USAGE || err->code == KM_E_SYSTEM ? KM_EXIT_USAGE : KM_EXIT_NO;
}
