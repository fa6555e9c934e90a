#include "sandbox/channel.h"

#include <errno.h>
#include <poll.h>

bool km_note_send(int channel, const km_note *note, const km_fds *fds) {
    return km_socket_send(channel, (km_slice){(const char *)note, sizeof *note}, fds) == sizeof *note;
}

/* A socket counts as writable while most of its room is free, so notes that must arrive still fit. */
void km_note_offer(int channel, const km_note *note) {
    if (poll(&(struct pollfd){.fd = channel, .events = POLLOUT}, 1, 0) > 0)
        km_note_send(channel, note, NULL);
}

bool km_note_receive(int channel, km_note *note, km_fds *fds) {
    KM_AUTO(km_fds_drop) km_fds unwanted = {0};
    km_fds *into = fds != NULL ? fds : &unwanted;
    ssize_t got = km_socket_receive(channel, note, sizeof *note, into);
    /* A peer that exits with notes unread causes one reset, which comes ahead of its last words. */
    if (got < 0 && errno == ECONNRESET)
        got = km_socket_receive(channel, note, sizeof *note, into);
    note->error.reason[sizeof note->error.reason - 1] = '\0';
    return got == sizeof *note;
}
