#include "proxy/server/log_rotation.h"

#include "base/file.h"
#include "base/text.h"

static KM_RESULT try_reopen(const km_fleet *fleet, int keeper_socket, km_error *err) {
    KM_AUTO(km_fd_drop) int log = -1;
    KM_TRY(km_keeper_ask_for_descriptor(keeper_socket, KM_ASK_LOG, &log, err));
    return km_log_switch_file(fleet->log_fd, log, err);
}

bool km_log_reopen(const km_fleet *fleet, int keeper_socket) {
    km_error err;
    bool has_failed = km_failed(try_reopen(fleet, keeper_socket, &err));
    if (has_failed)
        km_say("%s; records still go to the file that was open", err.reason);
    return !has_failed;
}

bool km_log_is_due_to_rotate(const km_fleet *fleet) {
    struct stat status;
    return fleet->rotate_bytes > 0 && fstat(fleet->log_fd, &status) == 0 &&
           (uint64_t)status.st_size >= fleet->rotate_bytes;
}
