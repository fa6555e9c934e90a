/* The caps on what a run sends, `requests` and `upload`. Once one is reached, nothing more passes it.
 *
 * These calls may commit records, and fail with KM_E_CAP_REACHED. */
#pragma once

#include "proxy/client.h"

/* An allowed request or relayed connection, of which `bytes` leave at once. */
KM_RESULT km_allowance_spend_request(const km_client *client, const km_host *host, uint64_t bytes,
                                     km_error *err);
/* Fails as that would, but spends nothing. */
KM_RESULT km_allowance_foresee_request(km_run *run, uint64_t bytes, km_error *err);
/* All of `bytes` may leave, or none. */
KM_RESULT km_allowance_spend_upload(const km_client *client, const km_host *host, uint64_t bytes,
                                    km_error *err);
