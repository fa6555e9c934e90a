/* A child of the launcher, outside the sandbox, for work that would block it. */
#pragma once

#include <sys/types.h>

/* Like fork. The parent gets `*handle`, a pidfd. The child is deaf to the terminal's signals. */
pid_t km_errand_fork(int *handle);
/* Kills and reaps it, unless `*handle` is -1, which it then becomes. Also for KM_AUTO. */
void km_errand_drop(int *handle);
