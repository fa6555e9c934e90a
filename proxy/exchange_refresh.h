/* The way of a request that keymoat answers itself: the refresh of a login. */
#pragma once

#include "proxy/exchange_state.h"

/* Takes such a request off the usual way, and passes any other on. */
km_stage km_stage_divert_refresh;
