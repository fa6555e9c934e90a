/* The first process of `serve`. It alone reads the policy and takes signals; it sees no traffic. */
#pragma once

#include "cli/arguments.h"

/* Returns the exit status once the proxy has ended. */
int km_supervise_server(const km_arguments *arguments, size_t workers, uint64_t drain_ms);
