/* The closed lists of keys that a model may use, and the writer that lets nothing else into a policy. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/status.h"

/* A list of them ends with a NULL key. */
typedef struct km_shape {
    const char *key;
    const struct km_shape *members; /* if the value, or its items, may be objects */
} km_shape;

extern const km_shape km_host_rule_shape[], km_command_rule_shape[], km_question_shape[], km_outcome_shape[];

bool km_shape_has(const km_shape *shape, const char *key);
/* Adds those members of `object` that the shape has, in its order, as the inside of a YAML flow map. Below
 * them any other key is an error. A member that is null is left out. */
KM_RESULT km_shape_pick(const km_shape *shape, const json_t *object, km_buffer *out, km_error *err);
/* The same, but any other key is an error at the top too. */
KM_RESULT km_shape_write(const km_shape *shape, const json_t *object, km_buffer *out, km_error *err);
