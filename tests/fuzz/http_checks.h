/* What must hold of a message that was read in any HTTP version, if it is to be safe to write in any other.
 */
#pragma once

#include "proxy/wire/http.h"

void require_safe_fields(km_fields fields);
void require_safe_head(const km_head *head);
/* In any case. */
bool is_among(km_slice name, km_slice words);
