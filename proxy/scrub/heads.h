/* What scrubbing does to the heads of an exchange, and what it learns from them. */
#pragma once

#include "proxy/scrub/reader.h"
#include "proxy/wire/http.h"

/* Makes a request ask only for what can be read. `fields` must be the caller's to change, and `storage` live
 * as long as they do. */
void km_heads_narrow_request(km_fields *fields, km_buffer *storage);

/* Makes the answer to a HEAD describe the text that a GET would deliver. Its compressed length would tell how
 * much of a guess beside an echoed key was right. */
void km_heads_match_bodiless(km_head *response);

/* Chooses how to read the response's body, and makes the head true to what will be delivered. `scanner` needs
 * no `fit`. Fails if the body can't be read. */
KM_RESULT km_heads_choose_reader(km_head *response, km_scanner scanner, km_reader **out, km_error *err);
