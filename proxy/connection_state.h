/* The inside of a connection, shared by connection.c (its life and records), the connection_*.c files and
 * greeting.c (its first bytes). */
#pragma once

#include "proxy/client.h"
#include "proxy/connection.h"
#include "proxy/wire/hello.h"
#include "proxy/wire/tls.h"

typedef struct km_connection km_connection;
typedef void km_connection_step(km_connection *connection);

struct km_connection {
    km_client client;
    km_stream *stream; /* until a server has it */
    km_server *server;
    km_hello *hello;
    km_tls_greeter greeter;
    km_verdict *bar;
    km_receipt receipt;
    bool is_recorded, is_relayed;
    bool is_counted; /* its refusals, if any, are counted elsewhere */
    bool expects_owner;
    km_connection_step *after_owner; /* NULL unless it waits */
    km_stream_heir *on_next_request; /* set if it is for one request only */
    km_connection *prev, *next;
};

/* connection.c */
km_connection *km_connection_new(km_run *run, uint16_t port);
void km_connection_admit(km_connection *connection, bool is_dns);
/* The rules' verdict on this host and the connection's port, unless the connection is barred. */
void km_connection_decide(const km_connection *connection, const km_host *host, km_verdict *verdict);
/* It keeps the first reason that it is barred for. */
void km_connection_bar(km_connection *connection, const km_verdict *verdict);
/* Resets a connection that can't be given a readable refusal. If its destination is denied anyway, the
 * record says that instead. */
void km_connection_refuse(km_connection *connection, km_code code, const char *reason);
void km_connection_serve_http(km_connection *connection, bool is_http2);
/* For one that a `tcp` or `tls` rule allows. */
void km_connection_relay(km_connection *connection);
void km_connection_end(km_connection *connection);

/* connection_owner.c */
void km_connection_ask_owner(km_connection *connection, const km_destination *destination);
/* `then` gives the stream a new owner. It runs at once if no answer is due. */
void km_connection_await_owner(km_connection *connection, km_connection_step *then);
void km_connection_stop_waiting(km_connection *connection);

/* connection_bars.c */
void km_connection_bar_if_over_limit(km_connection *connection);
void km_connection_bar_if_metadata(km_connection *connection, const km_address *address);
/* At once, with no refusal to read: other runs need its descriptor. */
bool km_connection_must_go(const km_connection *connection);
bool km_connections_have_room_to_explain(const km_share *share);

/* connection_named.c */
/* From the TLS greeting. It becomes the host, or bars a connection that was asked for under another. */
void km_connection_take_server_name(km_connection *connection, const km_host *name);
void km_connection_wind_up(const km_connection *connection);

/* greeting.c */
void km_connection_greet(km_connection *connection, bool is_allowed);
