/* Holds a request's body to the `json` rules that cover it. */
#pragma once

#include "proxy/exchange_state.h"

km_stage km_stage_suit_json;
