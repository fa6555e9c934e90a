#include "proxy/fetch_message.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/version.h"

/* `texts` has room already, so it never moves. Each copy has a NUL after it. */
static km_slice keep(km_fetch_message *message, km_slice text) {
    size_t at = km_buffer_len(&message->texts);
    km_buffer_add(&message->texts, text);
    km_buffer_add_byte(&message->texts, '\0');
    return km_slice_take(km_slice_skip(km_buffer_slice(&message->texts), at), text.len);
}

void km_fetch_message_make(const km_fetch_request *request, km_fetch_message *message) {
    *message = (km_fetch_message){.texts.is_sensitive = true};
    KM_AUTO(km_buffer_drop) km_buffer authority = {0};
    km_authority_format(request->host, request->port == (request->is_tls ? 443 : 80) ? 0 : request->port,
                        &authority);
    km_slice secret = km_slice_of(request->secret != NULL ? request->secret : "");
    const km_slice from[] = {request->method, km_buffer_slice(&authority), request->target, request->body,
                             secret};
    km_slice *const to[] = {&message->head.method, &message->head.authority, &message->head.target,
                            &message->body, &message->secret};
    size_t room = 0, count = request->fields.count;
    for (size_t i = 0; i < KM_COUNT(from); i++)
        room += from[i].len + 1;
    for (size_t i = 0; i < count; i++)
        room += request->fields.items[i].name.len + request->fields.items[i].value.len + 2;
    km_buffer_reserve(&message->texts, room);
    for (size_t i = 0; i < KM_COUNT(from); i++)
        *to[i] = keep(message, from[i]);

    km_field *fields = km_resize(NULL, count + 1, sizeof *fields);
    for (size_t i = 0; i < count; i++) /* marked, so that the connection's buffer is wiped, body and all */
        fields[i] = (km_field){keep(message, request->fields.items[i].name),
                               keep(message, request->fields.items[i].value), request->secret != NULL};
    fields[count] =
        (km_field){KM_SLICE("user-agent"), KM_SLICE("keymoat/" KM_VERSION), request->secret != NULL};
    message->head.fields = (km_fields){fields, count + 1};
    message->head.has_body = message->head.has_length = km_method_expects_body(request->method);
    message->head.length = request->body.len;
}

km_leg *km_fetch_message_send(const km_fetch_message *message, km_link *link, const km_leg_events *events,
                              void *user) {
    km_leg *leg = link->open_leg(link);
    leg->events = events;
    leg->user = user;
    leg->ops->send_head(leg, &message->head);
    if (message->head.has_body) {
        leg->ops->send_body(leg, message->body);
        leg->ops->send_end(leg, &(km_ending){0});
    }
    return leg;
}

void km_fetch_message_drop(km_fetch_message *message) {
    km_buffer_drop(&message->texts);
    free(message->head.fields.items);
}
