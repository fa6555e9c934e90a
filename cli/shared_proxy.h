/* What a command needs to put a run under `--socket`'s server instead of a proxy of its own. */
#pragma once

#include "base/control/message.h"
#include "cli/arguments.h"

/* Refuses the options that would widen a task, and connects. `wishes` gets the others, as members of `open`.
 */
KM_RESULT km_shared_proxy_connect(const km_arguments *arguments, int *control_socket, json_t **wishes,
                                  km_error *err);
/* Adds what the server can't know that a sandbox of this user must not read, or change. */
void km_shared_proxy_list_paths(const km_arguments *arguments, km_strings *hide, km_strings *protect);
