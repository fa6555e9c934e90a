#include "sandbox/files/sentry.h"

KM_RESULT km_sentry_open(km_supervisor *supervisor, km_sentry **out, km_error *err) {
    (void)supervisor, (void)err;
    *out = NULL;
    return KM_OK;
}
void km_sentry_close(km_sentry *sentry) {
    (void)sentry;
}
