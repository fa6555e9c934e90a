/* An HTTP message with no trace of the version that carried it. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

enum { KM_HEAD_MAX_FIELDS = 256, KM_HEAD_TIMEOUT_MS = 30000 };
#define KM_HEAD_MAX_BYTES KM_KIB(64)
#define KM_HEAD_LIMIT_REASON "the head is over the limit of 64 KiB or 256 fields"
#define KM_HEAD_TIMEOUT_REASON "the request's head was unfinished at the limit of 30 s"
/* The one protocol that a connection may switch to. */
#define KM_WEBSOCKET KM_SLICE("websocket")

typedef struct {
    km_slice name, value;
    bool is_sensitive; /* holds a real key */
} km_field;

typedef struct {
    km_field *items;
    size_t count;
} km_fields;

/* Host, Content-Length and the fields that concern one connection are members here, never among `fields`. */
typedef struct {
    km_slice method, authority, target; /* of a request; the target is a path with its query, or "*" */
    km_slice upgrade;                   /* the protocol that is asked for, or switched to */
    km_fields fields;
    uint64_t length;
    km_slice phrase; /* these two of a response */
    unsigned status;

    bool has_body;          /* if not, the head is the whole message */
    bool has_length;        /* a reply to HEAD may have a length and no body */
    bool ends_at_close;     /* nothing but the end of the connection marks the end of the body */
    bool closes_connection; /* its sender will read nothing more */
    bool has_key_in_target; /* a real one */
} km_head;

typedef struct {
    km_fields trailers;
    bool is_unconfirmed; /* a body that ends at close ended without TLS's closing alert */
} km_ending;

static inline bool km_field_is(const km_field *field, km_slice name) {
    return km_slice_eq_nocase(field->name, name);
}

static inline bool km_field_is_among(const km_field *field, const km_slice *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (km_field_is(field, names[i]))
            return true;
    return false;
}

/* Does it tell some frameworks to take the request for another method? */
bool km_field_overrides_method(const km_field *field);
/* Servers in the tradition of CGI read '_' and '.' in a name as they read '-'. */
bool km_field_reads_as(const km_field *field, km_slice lower);

/* The first of that name, or NULL. */
const km_field *km_fields_find(km_fields fields, km_slice name);
void km_fields_remove(km_fields *fields, km_slice name);
/* Takes out every field that has a member in km_head, or that is not to be forwarded. */
void km_fields_remove_hop_by_hop(km_fields *fields);

/* Whichever parser read them, they must be safe to write out in any version. */
KM_RESULT km_fields_check(km_fields fields, km_error *fault);
/* Other than a tab. */
bool km_has_control_byte(km_slice text);

/* For a response that came without one. */
km_slice km_status_phrase(unsigned status);
/* The target without its query. */
km_slice km_head_path(const km_head *head);
/* A 1xx response that another will follow. */
bool km_head_is_interim(const km_head *head);
bool km_method_is_idempotent(km_slice method);
bool km_method_expects_body(km_slice method);
/* Does a response with this status, to a request with this method, have a body? */
bool km_response_has_body(unsigned status, bool answers_head);
