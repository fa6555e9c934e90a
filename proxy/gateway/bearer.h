/* What one replica knows of one token, from its first use until it expires. Its id chooses the worker. */
#pragma once

#include "proxy/gateway/visit.h"

/* From any worker. Takes over a visit whose token's seal is good, and brings it to that token's run. */
void km_bearer_send(km_visit *visit);
