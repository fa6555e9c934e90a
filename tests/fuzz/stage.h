/* One connection of the proxy's on a real loop, with a scripted peer at its other end.
 *
 * An input's first byte chooses HTTP/2 if it is odd. Steps follow, each ended by ~, or by | to turn the loop
 * too. A step is a letter and its arguments. The peer's are capitals; leg_user.h has the others.
 *
 *   W BYTES                write them           R        read all that has been sent
 *   F TYPE FLAGS ID BYTES  write a frame        E        write no more
 *   H FLAGS ID LINES       write a HEADERS frame, from lines of NAME VALUE
 *   B ID                   write 16 KiB of body C        close
 *   M EIGHTHS              hold so much of the run's memory
 *   T                      let every deadline pass
 *
 * Each argument in capitals but BYTES and LINES is one byte, of which only the low four bits count. */
#pragma once

#include "proxy/wire/stream.h"

typedef struct {
    km_share share;
    bool is_http2;
    int peer;
    size_t held_bytes;
} stage;

/* Takes the first byte off `input`. Returns the proxy's end. */
km_stream *stage_open(stage *out, km_slice *input, bool is_upstream);
/* Steps that are not the peer's go to `on_step`. */
void stage_play(stage *on, km_slice script, void (*on_step)(km_slice step));
/* The peer goes, and all that follows from that happens. */
void stage_hang_up(stage *on);
/* Requires that nothing is left, without any deadline having to pass. */
void stage_close(stage *on);

uint8_t stage_take_argument(km_slice *step);
