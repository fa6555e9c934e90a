/* What the launcher reports while a run goes on (docs/control.md). */
#pragma once

#include "base/control/message.h"
#include "proxy/run.h"

/* Commits the report's records, and adds to the reply, which the caller holds until they are written. */
typedef km_status km_report_taker(km_run *run, const json_t *report, json_t *reply, km_error *err);

/* NULL if there is no report of that name, and for `exec`, whose reply may have to wait (exec.h). */
km_report_taker *km_report_find(const char *op);

#define km_report_malformed(err, op)                                                                         \
    km_fail(err, KM_E_CONTROL, op " lacks a member, or has one of the wrong type")
