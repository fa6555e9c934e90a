/* Applies `json` rules to a body, a little at a time. Each entry sees the body as it came, and whatever is
 * not removed keeps its bytes. */
#pragma once

#include "rules/json/duties.h"

typedef struct km_json_sieve km_json_sieve;
typedef enum { KM_SIEVE_REFUSED, KM_SIEVE_UNFINISHED, KM_SIEVE_PASSED } km_sieve_result;

/* There must be a duty. The sieve changes `body` in place, and only if it removes something. */
km_json_sieve *km_json_sieve_new(km_json_duties *duties, km_buffer *body);
void km_json_sieve_free(km_json_sieve *sieve);
/* Works until it has used up `*allowance`, of which a byte takes about one. Only a refusal sets `verdict`. */
km_sieve_result km_json_sieve_run(km_json_sieve *sieve, size_t *allowance, km_verdict *verdict);
/* Its memory, beside the body's. */
size_t km_json_sieve_bytes(const km_json_sieve *sieve);
