/* For a child that is about to execute somebody else's program. */
#pragma once

/* No signal is blocked, ignored or handled any more. */
void km_default_signals_restore(void);
