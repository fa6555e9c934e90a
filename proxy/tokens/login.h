/* `type: login`: another program's subscription, whose tokens that program alone renews, on the host. */
#pragma once

#include "proxy/run.h"

typedef struct {
    km_slice access_token, refresh_token;
    km_slice id_token; /* may be empty */
} km_login_fakes;

/* Finds the login among the run's that is refreshed by this request, with this fake. */
bool km_login_find(const km_run *run, const km_request_facts *request, km_slice refresh_token,
                   km_login_fakes *out);
