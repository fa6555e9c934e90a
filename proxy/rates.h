/* The counts behind every `rate`, which all of a proxy's runs and workers share. Any thread may call. */
#pragma once

#include "rules/decide.h"

typedef struct km_rates km_rates;
/* One request's place in the counts of its rules. */
typedef struct km_rate_slot km_rate_slot;

km_rates *km_rates_new(void);
void km_rates_free(km_rates *rates);

/* Has every rule with a `rate` room for the request? If not, `refusal` is set. If so, and `slot` isn't NULL,
 * the request is counted by them all, and `*slot` is set unless there is no such rule. */
bool km_rates_admit(km_rates *rates, const km_task *task, const km_request_facts *request, uint64_t now_ms,
                    km_rate_slot **slot, km_verdict *refusal);
/* Frees it. Unless it was used, the request is taken out of the counts again. */
void km_rates_settle(km_rates *rates, km_rate_slot *slot, bool was_used);
