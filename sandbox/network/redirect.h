/* The nftables rules that bring a sandbox's TCP and DNS to the proxy's port. */
#pragma once

#include "base/status.h"

/* `family` is AF_INET or AF_INET6. */
KM_RESULT km_redirect_install(int family, km_error *err);
