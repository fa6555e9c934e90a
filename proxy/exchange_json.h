/* Holds a request's body to the `json` rules that cover it. */
#pragma once

#include "proxy/exchange_state.h"

/* The first takes the rules and looks at the head. The second reads the body, and may change both. */
km_stage km_stage_suit_json, km_stage_apply_json;

/* After a reload: is the request held to all that the rules now ask of its body? */
bool km_inspection_suffices(const km_exchange *exchange);
/* The rest do nothing for an exchange that has no inspection. */
void km_inspection_add_to_record(const km_exchange *exchange);
void km_inspection_end(km_exchange *exchange);
