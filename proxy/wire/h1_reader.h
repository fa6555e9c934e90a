/* Reads HTTP/1 messages with llhttp, and refuses what llhttp would let through but two readers could
 * take differently. */
#pragma once

#include <llhttp.h>

#include "base/status.h"
#include "proxy/wire/field_store.h"

typedef enum { KM_H1_MORE, KM_H1_HEAD, KM_H1_END, KM_H1_FAULT } km_h1_event;
typedef enum { KM_SCHEME_NONE, KM_SCHEME_HTTP, KM_SCHEME_HTTPS } km_h1_scheme;

typedef struct {
    llhttp_t parser;
    void (*on_body)(void *owner, km_slice data);
    void *owner;
    bool answers_head; /* set by the owner: responses are to a HEAD request */

    /* Valid from KM_H1_HEAD, or KM_H1_END, until the next reset. */
    km_head head;
    km_ending ending;
    bool is_http_1_0;
    /* What a request says to a proxy: the scheme that was cut off its target, and its credentials. */
    km_h1_scheme scheme;
    km_slice proxy_authorization;

    bool is_in_body, is_in_trailers;
    size_t head_bytes;
    char last_head_byte;
    km_buffer first_line; /* the target, or the phrase */
    km_field_store fields, trailers;
    bool is_over_limit;
} km_h1_reader;

void km_h1_reader_open(km_h1_reader *reader, llhttp_type_t type, void (*on_body)(void *owner, km_slice data),
                       void *owner);
/* Call between messages. */
void km_h1_reader_reset(km_h1_reader *reader);
void km_h1_reader_close(km_h1_reader *reader);
size_t km_h1_reader_bytes(const km_h1_reader *reader);

/* Reads up to the next event and takes what it read off `data`. A head with no body is a whole message.
 * A fault has the code of a refusal, and its reason quotes nothing that was read. */
km_h1_event km_h1_reader_read(km_h1_reader *reader, km_slice *data, km_error *fault);
