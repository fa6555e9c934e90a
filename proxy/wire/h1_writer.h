/* Writes HTTP/1.1 messages afresh, with framing of its own choosing. */
#pragma once

#include "base/buffer.h"
#include "proxy/wire/http.h"

typedef enum { KM_FRAMED_BY_LENGTH, KM_FRAMED_IN_CHUNKS, KM_FRAMED_BY_CLOSE } km_framing;

km_framing km_h1_framing(const km_head *head, bool peer_reads_chunks);
/* A head with a status is a response. `connection` is the value of that field, or NULL for none. */
void km_h1_write_head(km_buffer *out, const km_head *head, km_framing framing, const char *connection);
void km_h1_write_body(km_buffer *out, km_framing framing, km_slice data);
void km_h1_write_end(km_buffer *out, km_framing framing, km_fields trailers);
