/* Tells from a client's first bytes which protocol it speaks. */
#pragma once

#include "base/slice.h"

typedef enum { KM_SNIFF_MORE, KM_SNIFF_TLS, KM_SNIFF_HTTP1, KM_SNIFF_HTTP2, KM_SNIFF_OTHER } km_sniffed;

/* Any answer but KM_SNIFF_MORE stays the same however the bytes go on. */
km_sniffed km_sniff(km_slice first_bytes);
