#include "sandbox/caps/limits.h"

KM_RESULT km_limits_open(km_sandbox *sandbox, km_error *err) {
    for (km_cap cap = 0; cap <= KM_CAP_DISK; cap++)
        if (sandbox->plan->caps.is_named[cap])
            return km_fail(err, KM_E_USAGE, "this version of keymoat can't cap %s", km_cap_name(cap));
    return KM_OK;
}
KM_RESULT km_limits_join(km_sandbox *sandbox, km_error *err) {
    (void)sandbox, (void)err;
    return KM_OK;
}
KM_RESULT km_limits_settle(km_sandbox *sandbox, km_error *err) {
    (void)sandbox, (void)err;
    return KM_OK;
}
void km_limits_add_controls(const km_limits *limits, km_strings *controls) {
    (void)limits, (void)controls;
}
KM_RESULT km_limits_attend(km_supervisor *supervisor, km_error *err) {
    (void)supervisor, (void)err;
    return KM_OK;
}
bool km_limits_freeze(km_limits *limits) {
    (void)limits;
    return false;
}
void km_limits_thaw(km_limits *limits) {
    (void)limits;
}
void km_limits_release(km_limits *limits) {
    (void)limits;
}
json_t *km_limits_conclude(km_supervisor *supervisor) {
    (void)supervisor;
    return json_object();
}
void km_limits_close(km_limits *limits) {
    (void)limits;
}
