/* Keys on their way from the user's terminal to the sandbox's pty. */
#pragma once

#include "base/buffer.h"
#include "sandbox/deadline.h"

typedef struct {
    km_buffer waiting;
    bool drops_keys;          /* it only looks out for Ctrl-C */
    bool has_interrupted;     /* Ctrl-C has been among them */
    bool has_fresh_interrupt; /* the same, since this was last cleared */
    km_deadline recent_until; /* the last one counts as recent until then */
} km_keyboard;

bool km_keyboard_has_room(const km_keyboard *keyboard);
/* Takes what has been typed. If the terminal edits lines, that is whole lines, with their Ctrl-D put back. */
void km_keyboard_read(km_keyboard *keyboard, int terminal);
/* Writes what the pty has room for. */
void km_keyboard_write(km_keyboard *keyboard, int master);
/* Drops what the terminal sends, until it has been silent for a moment. */
void km_keyboard_discard(int terminal);
