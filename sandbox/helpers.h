/* The end of the proxy and the keeper, which in a lone run are the launcher's children. */
#pragma once

#include <stdbool.h>

/* Waits a moment for both, and says if one died of a signal or failed. Unless they `have_served`, a failure
 * was their refusal to start, which has been told already. */
void km_helpers_reap(bool have_served);
