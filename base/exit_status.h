/* How a run ends, in terms that the launcher and the proxy share. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* `run` exits with its command's status, but for these. */
enum {
    KM_EXIT_TIME_OVER = 124,
    KM_EXIT_NO_SANDBOX = 125,
    KM_EXIT_CANNOT_RUN = 126,
    KM_EXIT_NOT_FOUND = 127,
    KM_EXIT_CAPPED = 137
};

/* Such a cause gives way to the proxy's `end`: exiting quickly must not hide a passed limit. */
static inline bool km_is_commands_own_end(const char *cause) {
    return strcmp(cause, "exit") == 0 || strcmp(cause, "signal") == 0;
}

/* For the cause of the proxy's `end`. These two are no fault of the run's: keymoat could not keep it. */
static inline int km_status_of_end(const char *cause) {
    return strcmp(cause, "reload") == 0 || strcmp(cause, "shutdown") == 0 ? KM_EXIT_NO_SANDBOX
                                                                          : KM_EXIT_CAPPED;
}
