/* Finds the model's words in an endpoint's response, and the JSON in those words. */
#pragma once

#include <jansson.h>

#include "cli/author/llm_endpoint.h"

typedef struct {
    km_buffer text;     /* with the endpoint's key masked */
    const char *mishap; /* NULL, or why this is no whole answer, as in "refused" */
} km_llm_answer;

/* Fails for an HTTP error, or a body that is not of the endpoint's API. */
KM_RESULT km_llm_answer_read(const km_llm_endpoint *endpoint, unsigned status, km_slice body,
                             km_llm_answer *out, km_error *err);
void km_llm_answer_drop(km_llm_answer *answer);

/* The one JSON object in `text` that has `key`, whatever prose or fences surround it. An error is worded for
 * the model. */
KM_RESULT km_llm_find_object(km_slice text, const char *key, json_t **out, km_error *err);
