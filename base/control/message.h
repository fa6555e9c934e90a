/* The control protocol's framing and values: one JSON object a line. docs/control.md has the messages. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/control/socket.h"
#include "base/status.h"
#include "base/strings.h"

enum { KM_CONTROL_VERSION = 1 };
#define KM_CONTROL_MAX_BYTES KM_MIB(16)

/* What has arrived on a control socket and is not yet taken. All zeroes is an empty one. */
typedef struct {
    km_buffer bytes;
    size_t searched; /* this many bytes are known to hold no newline */
    km_fds fds;
} km_inbox;

/* Receives once. With nothing to read from a non-blocking socket it succeeds; a closed socket fails. */
KM_RESULT km_inbox_fill(km_inbox *inbox, int socket, km_error *err);
/* The next message, owned by the caller, or NULL if none is whole yet. */
KM_RESULT km_inbox_take(km_inbox *inbox, json_t **message, km_error *err);
void km_inbox_drop(km_inbox *inbox);

/* Adds the message as one line. */
void km_message_encode(const json_t *message, km_buffer *out);
/* Sends it whole on a blocking socket. `fds` may be NULL. */
KM_RESULT km_message_send(int socket, const json_t *message, const km_fds *fds, km_error *err);

/* Arguments, paths and variables need not be UTF-8, so "bytes" are a string or {"hex": "..."}. */
json_t *km_json_from_bytes(km_slice bytes);
/* NULL for NULL, which suits json_pack's "o*". */
json_t *km_json_from_text(const char *text);
json_t *km_json_from_strings(const km_strings *list);
bool km_json_to_bytes(const json_t *value, km_buffer *out);
/* Bytes without a NUL, as a string to be freed; NULL for anything else. */
char *km_json_to_string(const json_t *value);
/* An array of those. A missing one, NULL, is empty. */
bool km_json_to_strings(const json_t *array, km_strings *out);
/* An integer that is not negative. Anything else leaves `out` alone. */
bool km_json_to_count(const json_t *value, uint64_t *out);
/* For KM_AUTO. */
void km_json_drop(json_t **value);
