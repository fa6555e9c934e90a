/* Holds a body that comes back from the judge to the one that went there, without keeping that body.
 *
 * Each piece that goes out leaves its length and digest here. What comes back, however it is split, is passed
 * on a piece at a time and only once that piece has matched. So an origin never gets a byte of the judge's.
 */
#pragma once

#include "base/buffer.h"
#include "proxy/pipe.h"
#include "proxy/wire/share.h"

/* Starts from all zeroes but `share`. */
typedef struct {
    km_share *share;
    size_t charged;
    km_buffer marks;   /* of the pieces that are out, oldest first */
    km_buffer partial; /* what has come back of the oldest */
    uint64_t matched_bytes;
    bool has_ended; /* the body that goes out */
} km_imprint;

KM_RESULT km_imprint_note(km_imprint *imprint, km_slice piece, km_error *err);
void km_imprint_note_end(km_imprint *imprint);

/* Takes bytes off `data`, up to the end of a piece. False if they are not those that went out. Otherwise
 * `piece`, which is to be dropped, stays empty until it gets a whole one. */
bool km_imprint_match(km_imprint *imprint, km_slice *data, km_buffer *piece);
/* Has all of this request's body come back? */
bool km_imprint_is_settled(const km_imprint *imprint, const km_head *request);
void km_imprint_drop(km_imprint *imprint);
