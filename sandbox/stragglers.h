/* Kills a sandbox's processes one by one.
 *
 * The kernel kills them only when their dying init gets a turn on a processor. They can put that off, by
 * lowering the priority of the session that they share with it and keeping the processors busy. */
#pragma once

#include <sys/types.h>

/* Returns once `init`, which has been sent SIGKILL, is dead. `root` is the sandbox's, or -1. */
void km_stragglers_kill(pid_t init, int root);
