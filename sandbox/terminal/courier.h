/* A child that writes to standard error for the launcher.
 *
 * A splice from a silent socket holds a pipe's lock for as long as it likes, and no signal frees a process
 * that waits for that lock. So the launcher must not itself write to a pipe that a running sandbox has. */
#pragma once

#include "base/buffer.h"

/* Takes all of `bytes`, and sets `*courier` to a pidfd for km_errand_drop. Without a child it does neither.
 */
void km_courier_send(km_buffer *bytes, int *courier);
