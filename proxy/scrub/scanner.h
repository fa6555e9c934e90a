/* Replaces keys in a stream of bytes, wherever it is split. It holds back only what could start one. */
#pragma once

#include "proxy/scrub/needles.h"

/* Where a key must give way to a fake. */
typedef enum {
    KM_FIT_ANY,    /* of any length */
    KM_FIT_LENGTH, /* of the same length, or the scan fails */
    KM_FIT_NONE,   /* any key fails the scan */
} km_fit;

/* What the scanners of one response have in common. */
typedef struct km_lookout {
    const km_needles *(*needles)(struct km_lookout *lookout); /* asked each time, as keys rotate */
    void (*on_hit)(struct km_lookout *lookout, const char *secret);
} km_lookout;

typedef km_status km_emit_fn(void *owner, km_slice clean, km_error *err);

/* Set the first four, and leave the rest zero. */
typedef struct {
    km_lookout *lookout;
    km_fit fit;
    km_emit_fn *emit; /* NULL if the bytes are only to be looked at */
    void *owner;
    km_buffer held;
    uint64_t cleared; /* how many bytes of its input are behind it */
} km_scanner;

/* After a failure nothing of the key has been emitted, and the scanner can only be dropped. */
KM_RESULT km_scan(km_scanner *scanner, km_slice data, km_error *err);
/* Also lets go of what is held: no key goes on past this point. */
KM_RESULT km_scan_last(km_scanner *scanner, km_slice data, km_error *err);
void km_scanner_drop(km_scanner *scanner);

/* For a text that is whole. If it has a key, `out` gets it without, and the result is true. */
bool km_scrub_text(km_lookout *lookout, km_slice text, km_buffer *out);
