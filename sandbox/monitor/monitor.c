#include "sandbox/monitor/monitor.h"

KM_RESULT km_monitor_open(km_supervisor *supervisor, km_monitor **out, km_error *err) {
    (void)supervisor, (void)err;
    *out = NULL;
    return KM_OK;
}
void km_monitor_close(km_monitor *monitor) {
    (void)monitor;
}
