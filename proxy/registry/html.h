/* A project's page in the HTML of PEP 503, to and from the JSON that says the same. */
#pragma once

#include "proxy/registry/releases.h"

/* Reads nothing but the attributes of its anchors. It stops once `json` has over `max_bytes`. */
void km_html_to_json(km_slice html, const char *project, size_t max_bytes, km_buffer *json);
/* A page of the files that are not hidden. Fails if it is over 64 MiB. */
KM_RESULT km_html_write(const km_releases *listing, km_buffer *out, km_error *err);
