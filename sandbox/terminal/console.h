/* keymoat's own messages while the command runs. */
#pragma once

#include "base/macros.h"

/* Like km_say, but it never blocks: a sandbox can fill standard error, and must not halt the launcher. */
void km_console_say(const char *format, ...) KM_PRINTF(1, 2);
