/* What an exchange asks of, and tells to, the supplies of the keys that it uses. */
#pragma once

#include "proxy/exchange_state.h"

/* Waits until each has a value that is good to send, or refuses with `secret-unavailable`. */
km_stage km_stage_ready_keys;
/* The origin answered 401. */
void km_exchange_keys_rejected(const km_exchange *exchange);
