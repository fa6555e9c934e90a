/* Base64, as Basic credentials and JWTs use it. */
#pragma once

#include "base/buffer.h"

void km_base64_encode(km_slice bytes, km_buffer *out);
/* The URL alphabet, without padding. */
void km_base64url_encode(km_slice bytes, km_buffer *out);
/* The standard alphabet; the padding may be missing. */
bool km_base64_decode(km_slice text, km_buffer *out);
