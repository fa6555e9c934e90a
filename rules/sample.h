/* Requests that people write down, in `tests` and for `explain`, and what the proxy would do with them. */
#pragma once

#include "rules/decide.h"

/* The path borrows from `url`. Errors are KM_E_USAGE, and don't quote the URL, which may hold a key. */
KM_RESULT km_sample_parse(km_slice method, km_slice url, km_sample_request *out, km_error *err);
/* They borrow from the sample. */
km_request_facts km_sample_facts(const km_sample_request *sample);
/* The address guard applies where the policy itself gives the address. */
void km_decide_sample(const km_policy *policy, const km_task *task, const km_sample_request *sample,
                      km_verdict *out);
/* For a test of a request: the same, and then the `json` rules on its body, of which `removed` parts go. */
void km_decide_test(const km_policy *policy, const km_policy_test *test, uint64_t *removed, km_verdict *out);
