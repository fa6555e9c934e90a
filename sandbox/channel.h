/* What the launcher and the sandbox's init say to each other, over a SOCK_SEQPACKET pair. */
#pragma once

#include "base/control/socket.h"
#include "base/status.h"

typedef enum {
    /* From the launcher. For the two kinds of signal, `value` is its number. */
    KM_NOTE_PROCEED,
    KM_NOTE_FILTER, /* with the seccomp program */
    KM_NOTE_SIGNAL_COMMAND,
    KM_NOTE_SIGNAL_GROUP,
    KM_NOTE_HALT, /* keep every process stopped, until KM_NOTE_RESUME */
    KM_NOTE_RESUME,
    KM_NOTE_NEED_SOCKETS,

    /* From init. */
    KM_NOTE_HANDLE,       /* with one descriptor; `value` is its km_handle */
    KM_NOTE_READY,        /* with the proxy's sockets */
    KM_NOTE_SOCKETS,      /* with unconnected ones, for a connection to a published port */
    KM_NOTE_FAILED,       /* `error` says why, and `value` is the exit status of `run` */
    KM_NOTE_HAS_TERMINAL, /* the command is in its pty's foreground */
    KM_NOTE_STOPPED,      /* the command has stopped */
    KM_NOTE_EXITED,       /* `value` is the command's wait status */
} km_note_kind;

typedef struct {
    km_note_kind kind;
    int value;
    km_error error;
} km_note;

/* Both return false if the other end is gone. `fds` may be NULL. */
bool km_note_send(int channel, const km_note *note, const km_fds *fds);
bool km_note_receive(int channel, km_note *note, km_fds *fds);
/* Drops the note rather than wait for a reader that is stopped or frozen. */
void km_note_offer(int channel, const km_note *note);
