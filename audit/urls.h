/* Takes the parts of URLs that often hold credentials out of a command's argument. */
#pragma once

#include "audit/redact.h"

/* Adds `argument` with a mark in place of each URL's user information, query and fragment. A "?name=" counts
 * as a query even with no scheme before it. Where a URL's end is in doubt, more is cut rather than less. */
void km_urls_add_stripped(km_buffer *out, km_slice argument);
/* The same, less what `cover` hides. URLs are sought in the whole text, as a hidden '?' still begins a query.
 */
void km_urls_add_covered(km_buffer *out, const km_cover *cover);
