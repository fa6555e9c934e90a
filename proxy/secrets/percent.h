/* Percent-encoding, as queries and AWS's signatures use it. */
#pragma once

#include "base/buffer.h"

/* Every byte but letters, digits, "-._~" and those in `kept`. */
void km_percent_encode(km_slice bytes, const char *kept, km_buffer *out);
/* `plus` is what a '+' stands for. A '%' without two hex digits stays as it is. */
void km_percent_decode(km_slice text, char plus, km_buffer *out);
