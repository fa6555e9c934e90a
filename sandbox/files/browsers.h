/* Chromium and Chrome read no CA bundle, so they are told of the run's CA by a managed policy. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

/* Does nothing for a browser that isn't installed. Call it while /etc can still be added to. */
KM_RESULT km_browsers_trust(km_slice ca_pem, km_error *err);
