/* Has a signed record follow a run's others soon, so that little of a log goes without a signature. */
#pragma once

#include "proxy/run.h"

/* After each of the run's records but its last. */
void km_checkpoint_consider(km_run *run);
