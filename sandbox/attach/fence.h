/* An attached namespace's nftables rules. `kernel` is a NETLINK_NETFILTER socket of it, and `tap` the index
 * of a guest's device, or 0. */
#pragma once

#include <stdint.h>

#include "base/status.h"

/* Brings all traffic to the proxy, and lets none cross another link. Nobody else can change these rules,
 * which go when `kernel` is closed. Fails if the namespace is attached already, or is a sandbox of `run`. */
KM_RESULT km_fence_raise(int kernel, uint32_t tap, km_error *err);
/* Adds a copy of the rules for other links that stays when the run has ended. */
KM_RESULT km_fence_make_lasting(int kernel, uint32_t tap, km_error *err);
