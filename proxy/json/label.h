/* What a request's head says of a body that a `json` rule must read. */
#pragma once

#include "proxy/scrub/decoder.h"
#include "proxy/wire/http.h"

/* NULL, or why the origin may not read the body as the rule would. That follows "the body". */
const char *km_label_read(const km_head *request, km_coding *coding);
/* Could an origin find other JSON in these bytes than the decoder does? */
bool km_coded_body_is_ambiguous(km_coding coding, km_slice coded);
/* For a body that has been read as JSON. If the fields had to grow, returns them, for the caller to free. */
km_field *km_label_as_json(km_head *request);
/* For one that goes on in another form than it came in, not compressed. */
void km_label_as_rewritten(km_head *request, size_t length);
