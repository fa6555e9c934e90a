/* Logs in shorthand, for the tests of searches and views. */
#pragma once

#include "tests/unit/audit/rig.h"
#include "tests/unit/audit/viewing.h"

#define SCRIPT_START_MS 1798191000000U /* 2026-12-25T09:30:00Z */

/* Adds a record for each of `lines`, such as "a response 'req':1": a run, a kind and more members, with ' for
 * ". The nth record of the log has `seq` n and is written n seconds after the start. A run's task is its id.
 */
void script_add(km_buffer *log, const char *const *lines);
#define SCRIPT(log, ...) script_add(log, (const char *const[]){__VA_ARGS__, NULL})

/* What the view shows, which must be the same when every line is parsed. Valid until the next call. */
const char *script_shown(viewing how, const km_buffer *log);

#define ALLOW "'decision':'allow','code':'allowed',"
#define ASK "'decision':'escalate','code':'approval-needed',"
#define DENY(code) "'decision':'deny','code':'" code "',"
