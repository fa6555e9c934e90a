/* The small process that keeps an attached run going. It owns none of the workload: all that it can do is end
 * the run, and with that the network. */
#pragma once

/* Keeps the signals that end a run waiting for the holder, so that the run's end is put on record. */
void km_holder_hold_signals(void);
/* The holder's life, in the image that km_handover_send began. Returns the exit status. */
int km_holder_run(const char *argument);
