/* Prints an entry of the `pending` op. The sandbox chose much of it, and none of it can steer a terminal. */
#pragma once

#include "base/control/message.h"

#define KM_NOT_PENDING "no approval %s is pending: it is unknown, or was answered, timed out or withdrawn"

/* Several lines for a person, folded to fit `columns` unless that is 0. */
void km_pending_add_text(json_t *entry, size_t columns, km_buffer *out);
/* One line, in which bytes are strings as in the log. */
void km_pending_add_json(json_t *entry, km_buffer *out);
/* A value of type bytes, made printable. */
void km_pending_add_value(const json_t *value, km_buffer *out);
