/* Keeps the way to a guarded path as it is. Else a folder above could be moved aside and made anew. */
#pragma once

#include "sandbox/files/view.h"

/* The folders and symlinks that the trail passes, wherever the sandbox could change them on the host. */
void km_pins_add_trail(km_view *view, const km_trail *trail);
/* The folders above each bind. The gate trusts a path only if nothing on the way can be changed, so for it
 * this includes the sandbox's own folders, and the symlinks in them. Call it last. */
void km_pins_add_ways(km_view *view, bool is_gated);
