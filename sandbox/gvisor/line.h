/* What the deputy and the guest say to each other. runsc passes on no descriptor but the standard ones, so it
 * is a TCP connection within the sandbox's network, made before the command exists. */
#pragma once

#include <stdint.h>

#include "base/status.h"

/* The deputy first sends the order, as one control message. After that both send words. */
typedef enum {
    /* From the deputy; `value` is a signal. */
    KM_WORD_SIGNAL_COMMAND,
    KM_WORD_SIGNAL_GROUP,
    KM_WORD_SIGNAL_FOREGROUND,

    /* From the guest, which the command may have subverted. */
    KM_WORD_STARTED,
    KM_WORD_EXEC_FAILED, /* `value` is the errno */
    KM_WORD_CHANGED,     /* `value` is the command's wait status */
} km_word_kind;

typedef struct {
    int32_t kind, value;
} km_word;

KM_RESULT km_line_listen(int *listener, km_error *err);
KM_RESULT km_line_accept(int listener, int *line, km_error *err);
KM_RESULT km_line_dial(int *line, km_error *err);

/* If the other end is gone, the next km_line_hear says so. */
void km_line_say(int line, km_word_kind kind, int value);
bool km_line_hear(int line, km_word *word);
