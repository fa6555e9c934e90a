/* Tells systemd, or its like, how the server is doing. */
#pragma once

/* `state` is as in sd_notify(3). Does nothing without $NOTIFY_SOCKET. */
void km_service_manager_tell(const char *state);
