/* A filter for the answers to signed requests. S3's errors quote the signature, which is good for one more
 * such request, and the session token in a spelling of their own. It blanks both, and holds nothing back. */
#pragma once

#include "proxy/pipe.h"

enum { KM_ECHO_MARK_COUNT = 5 };

/* Starts from all zeroes. */
typedef struct {
    km_filter filter;
    bool is_error;
    uint8_t matched[KM_ECHO_MARK_COUNT]; /* how much of each mark has just passed */
    const struct km_echo_mark *after;    /* NULL unless it is blanking */
} km_echo;

extern const km_filter_ops km_echo_ops;
