/* Hosts as a policy writes them, and the ones that it may not name. */
#pragma once

#include "rules/parse/builder.h"

/* NAME, *.NAME, * or an address, each with an optional :PORT. A plain name covers only itself. */
KM_RESULT km_parse_host_pattern(km_arena *arena, km_slice text, km_host_pattern *out, km_error *err);
KM_RESULT km_refuse_metadata(km_slice name, km_error *err);
/* Fails if the pattern covers the subdomains of a public suffix. `advice` ends the message. */
KM_RESULT km_refuse_public_suffix(const km_host_pattern *pattern, const char *advice, km_error *err);
