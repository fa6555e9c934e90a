/* Looks for an exec: source's keys in the files that its command names, which stay readable inside. */
#pragma once

#include "proxy/keeper/keeper.h"
#include "proxy/keeper/reading.h"

/* Fails if one that a sandbox could read holds a key of the reading. The policy counts as such a file. */
KM_RESULT km_refuse_stray_keys(const km_keeper_config *config, const km_source *source,
                               const km_reading *reading, km_error *err);
