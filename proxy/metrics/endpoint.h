/* The METRICS door: `GET /metrics` and `GET /healthz`, one request a connection. */
#pragma once

#include "proxy/door.h"

km_door_host km_metrics_welcome;
