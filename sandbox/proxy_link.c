#include "sandbox/proxy_link.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/announcement.h"
#include "sandbox/deadline.h"
#include "sandbox/helpers.h"
#include "sandbox/terminal/console.h"

typedef struct km_awaited {
    json_int_t id;
    km_proxy_listener *on_reply;
    void *owner;
    struct km_awaited *prev, *next;
} awaited;

char *km_proxy_message_of(const json_t *object) {
    char *message = km_json_to_string(json_object_get(object, "message"));
    return message != NULL ? message : km_strdup("the proxy gave no reason");
}

const char *km_proxy_cause_of(const json_t *event) {
    static const char *const causes[] = {"monitor", "operator", "reload", "shutdown"};
    const char *cause = json_string_value(json_object_get(event, "cause"));
    for (size_t i = 0; cause != NULL && i < KM_COUNT(causes); i++)
        if (strcmp(cause, causes[i]) == 0)
            return causes[i];
    return "cap";
}

static void pass_on_hold(const km_proxy_link *link, const json_t *event) {
    const awaited *found = NULL;
    DL_SEARCH_SCALAR(link->awaited, found, id, json_integer_value(json_object_get(event, "id")));
    if (found != NULL && found->on_reply != NULL)
        found->on_reply(found->owner, event);
}

static void on_event(km_proxy_link *link, const char *event, const json_t *object) {
    if (strcmp(event, "notice") == 0) {
        KM_AUTO(km_free_drop) char *message = km_proxy_message_of(object);
        km_console_say("%s", message);
    } else if (strcmp(event, "end") == 0 && link->end_reason == NULL) {
        link->end_cause = km_proxy_cause_of(object);
        link->end_reason = km_proxy_message_of(object);
    } else if (strcmp(event, "pending") == 0) {
        km_announce_pending(object, link->socket_path);
    } else if (strcmp(event, "held") == 0) {
        pass_on_hold(link, object);
    } else if (link->on_event != NULL) {
        link->on_event(link->event_owner, object);
    }
}

/* Replies come nearly in order, so the search is short. One that follows `end` must let no process go on. */
static void pass_on_reply(km_proxy_link *link, json_int_t id, const json_t *reply) {
    KM_AUTO(km_free_drop) awaited *found = NULL;
    DL_SEARCH_SCALAR(link->awaited, found, id, id);
    if (found == NULL)
        return;
    DL_DELETE(link->awaited, found);
    if (found->on_reply != NULL && link->end_reason == NULL)
        found->on_reply(found->owner, reply);
}

/* Goes through the inbox up to the reply to the last request, if that is wanted and there. */
static KM_RESULT take_messages(km_proxy_link *link, json_t **reply, km_error *err) {
    while (reply == NULL || *reply == NULL) {
        KM_AUTO(km_json_drop) json_t *message = NULL;
        KM_TRY(km_inbox_take(&link->inbox, &message, err));
        if (message == NULL)
            break;
        const char *event = json_string_value(json_object_get(message, "event"));
        json_int_t id = json_integer_value(json_object_get(message, "id"));
        if (event != NULL)
            on_event(link, event, message);
        else if (reply != NULL && id == link->asked_id)
            *reply = json_incref(message);
        else
            pass_on_reply(link, id, message);
    }
    return KM_OK;
}

static KM_RESULT receive(km_proxy_link *link, int timeout_ms, json_t **reply, km_error *err) {
    KM_TRY(take_messages(link, reply, err));
    if (reply != NULL && *reply != NULL)
        return KM_OK;
    struct pollfd watched = {.fd = link->socket, .events = POLLIN};
    int ready = poll(&watched, 1, timeout_ms);
    if (ready < 0 && errno != EINTR)
        return km_fail_errno(err, "cannot wait on the control socket");
    if (ready > 0)
        KM_TRY(km_inbox_fill(&link->inbox, link->socket, err));
    return take_messages(link, reply, err);
}

/* The proxy doesn't read while it has something unsent, so a writer that never read could wait for good.
 * What is read here is acted on when the reply to this message arrives. */
static KM_RESULT send_while_reading(km_proxy_link *link, const json_t *message, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    km_message_encode(message, &line);
    for (km_slice rest = km_buffer_slice(&line); rest.len > 0;) {
        ssize_t sent = send(link->socket, rest.ptr, rest.len, MSG_DONTWAIT | MSG_NOSIGNAL);
        struct pollfd watched = {.fd = link->socket, .events = POLLIN | POLLOUT};
        if (sent >= 0)
            rest = km_slice_skip(rest, (size_t)sent);
        else if (errno != EAGAIN || TEMP_FAILURE_RETRY(poll(&watched, 1, KM_REPLY_MS)) <= 0)
            return km_fail_errno(err, "cannot write to the control socket");
        else if (watched.revents & POLLIN)
            KM_TRY(km_inbox_fill(&link->inbox, link->socket, err));
    }
    return KM_OK;
}

static KM_RESULT exchange(km_proxy_link *link, const json_t *request, const km_fds *fds, int timeout_ms,
                          json_t **reply, km_error *err) {
    km_deadline deadline = km_deadline_after(timeout_ms);
    KM_TRY(fds != NULL ? km_message_send(link->socket, request, fds, err)
                       : send_while_reading(link, request, err));
    while (*reply == NULL) {
        int left_ms = timeout_ms == KM_NO_TIMEOUT ? KM_NO_TIMEOUT : km_deadline_left_ms(deadline);
        KM_TRY(receive(link, left_ms, reply, err));
        if (*reply == NULL && left_ms == 0)
            return km_fail(err, KM_E_CONTROL, "it did not answer within %d s", timeout_ms / 1000);
    }
    return KM_OK;
}

static KM_RESULT note_loss(km_proxy_link *link, km_status status, km_error *err) {
    if (km_failed(status)) {
        link->is_broken = true;
        km_error_prefix(err, "lost the proxy");
    }
    return status;
}

static json_t *compose(km_proxy_link *link, const char *op, json_t *request) {
    json_t *message =
        km_must(json_pack("{s:i, s:I, s:s}", "v", KM_CONTROL_VERSION, "id", ++link->last_id, "op", op));
    if (json_object_update_new(message, request) < 0)
        km_out_of_memory();
    return message;
}

void km_proxy_submit(km_proxy_link *link, const char *op, json_t *request, km_proxy_listener *on_reply,
                     void *owner) {
    KM_AUTO(km_json_drop) json_t *message = compose(link, op, request);
    km_error unused;
    if (km_failed(send_while_reading(link, message, &unused)))
        shutdown(link->socket, SHUT_RDWR); /* so that the next wait finds the loss, and tells of it */
    if (on_reply == NULL)
        return;
    awaited *entry = KM_NEW(awaited);
    *entry = (awaited){.id = link->last_id, .on_reply = on_reply, .owner = owner};
    DL_APPEND(link->awaited, entry);
}

void km_proxy_forget(km_proxy_link *link, const void *owner) {
    for (awaited *entry = link->awaited; entry != NULL; entry = entry->next)
        if (entry->owner == owner)
            entry->on_reply = NULL;
}

KM_RESULT km_proxy_ask(km_proxy_link *link, const char *op, json_t *request, const km_fds *fds,
                       int timeout_ms, json_t **reply, km_error *err) {
    KM_AUTO(km_json_drop) json_t *message = compose(link, op, request);
    link->asked_id = link->last_id;
    KM_TRY(note_loss(link, exchange(link, message, fds, timeout_ms, reply, err), err));
    if (json_is_true(json_object_get(*reply, "ok"))) {
        link->has_served = true;
        return KM_OK;
    }
    KM_AUTO(km_free_drop) char *reason = km_proxy_message_of(*reply);
    const char *code = json_string_value(json_object_get(*reply, "code"));
    if (code != NULL && strcmp(code, km_code_name(KM_E_NO_SCOPE)) == 0)
        return km_fail(err, KM_E_NO_SCOPE, "%s", reason);
    return km_fail(err, KM_E_CONTROL, "%s", reason);
}

KM_RESULT km_proxy_hear(km_proxy_link *link, km_error *err) {
    return note_loss(link, receive(link, 0, NULL, err), err);
}

void km_proxy_close(km_proxy_link *link) {
    km_fd_drop(&link->socket);
    km_inbox_drop(&link->inbox);
    free(link->end_reason);
    free(link->socket_path);
    for (awaited *entry = link->awaited, *next = NULL; entry != NULL; entry = next) {
        next = entry->next;
        free(entry);
    }
    km_helpers_reap(link->has_served);
}
