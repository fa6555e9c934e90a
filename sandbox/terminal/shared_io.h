/* Reads and writes on descriptors that the user's shell shares, which must not be made non-blocking. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Both give up after a millisecond, with EAGAIN. */
ssize_t km_shared_read(int fd, void *into, size_t size);
/* Consumes what it wrote. What can never be written is dropped. */
void km_shared_write(int fd, km_buffer *bytes);

/* Waits as long as it takes, so the sandbox must be gone or halted. If `is_hurried`, or once a signal asks
 * keymoat to end, it returns false after a second. */
bool km_shared_await(int fd, short events, bool is_hurried);
/* Writes all, waiting likewise. False if a reader that stalled has lost the rest. */
bool km_shared_flush(int fd, km_buffer *bytes, bool is_hurried);

/* Whether the signal is one by which a user asks a program to end. */
bool km_signal_asks_to_end(int number);
