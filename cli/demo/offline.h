/* Cuts the demo off from the machine's network. */
#pragma once

#include "base/status.h"

/* Moves this process to a new network namespace that has only a loopback. */
KM_RESULT km_demo_go_offline(km_error *err);
