/* The launcher's part in a freeze. The proxy alone says when one begins and ends. */
#pragma once

#include "sandbox/supervisor.h"

typedef struct {
    km_duty duty;
    km_supervisor *supervisor;
    char *reason;           /* NULL unless the processes are frozen */
    const char *cause;      /* of the run's end, if it is killed meanwhile */
    bool has_stale_sigcont; /* one was sent before the freeze, as by `fg`, and is no answer to it */
    json_int_t order;       /* the proxy's latest, until it is reported as obeyed; then 0 */
    km_deadline patience;   /* with the kernel, which freezes in its own time */
} km_frost;

void km_frost_open(km_frost *frost, km_supervisor *supervisor);
void km_frost_close(km_frost *frost);

/* The events of these names. */
void km_frost_freeze(km_frost *frost, const json_t *event);
void km_frost_thaw(km_frost *frost, const json_t *event);
/* As km_monitor_take_signal, while it is frozen. */
bool km_frost_take_signal(km_frost *frost, int number, pid_t sender);
