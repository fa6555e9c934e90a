/* Holds a request to the task's `git` rules. Of a push only the list of refs is held; its pack streams. */
#pragma once

#include "proxy/exchange_state.h"

km_stage km_stage_check_git;
/* After a reload. If not, the exchange has the verdict. */
bool km_exchange_git_still_holds(km_exchange *exchange);

/* The rest is for an exchange that has a `push`. */

void km_push_add_to_record(const km_exchange *exchange);
/* git hides the body of an error that answers a push, but shows a server's report. Can this refusal be one?
 */
bool km_push_takes_report(const km_exchange *exchange);
/* git reads the report only once it has sent its pack. If that is still coming, the stage will run again. */
km_flow km_push_await_end(km_exchange *exchange);
/* Returns its content type. */
km_slice km_push_write_report(const km_exchange *exchange, km_buffer *body);
void km_push_end(km_exchange *exchange);
