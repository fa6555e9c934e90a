/* For `explain`: what the rules still ask of a request that they allow or escalate. */
#pragma once

#include "base/buffer.h"
#include "rules/decide.h"

/* A line for each, with a newline before it. */
void km_conditions_add_text(km_buffer *out, const km_task *task, const km_request_facts *request);
/* A list of objects. */
void km_conditions_add_json(km_buffer *out, const km_task *task, const km_request_facts *request);
