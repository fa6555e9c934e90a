/* Output on its way from the sandbox's pty to the user's terminal. */
#pragma once

#include "base/buffer.h"
#include "sandbox/terminal/queries.h"

typedef struct {
    km_buffer fresh;   /* as the pty gave it */
    km_buffer waiting; /* as the terminal is to get it */
    km_buffer echoed;  /* keys that the terminal has shown, and that the pty is about to echo again */
    km_query_scan scan;
    bool has_query; /* has been among it, since this was last cleared */
} km_screen;

/* Reads one piece from the pty. False if there was none. */
bool km_screen_read(km_screen *screen, int master);
/* Writes what the terminal has room for. */
void km_screen_write(km_screen *screen, int terminal);
/* Shows all that the pty holds, as km_shared_flush does. */
void km_screen_flush(km_screen *screen, int master, int terminal, bool is_hurried);
void km_screen_drop(km_screen *screen);
