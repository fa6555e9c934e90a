/* Which signatures a host may be given, judging by its name. */
#pragma once

#include "base/host.h"
#include "base/status.h"
#include "proxy/aws/sigv4.h"

/* `is_named` if the secret names this very host, not only a pattern that it matches. */
KM_RESULT km_endpoint_check(const km_host *host, bool is_named, const km_sigv4_scope *scope, km_error *err);
/* It is one of S3's, or outside AWS, where the name does not tell. */
bool km_endpoint_may_be_s3(const km_host *host);
/* One of the signing names of S3, which signs paths in its own way. */
bool km_service_is_s3(km_slice service);
