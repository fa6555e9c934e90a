/* Carries an attachment across the exec by which its holder sheds the user's environment. */
#pragma once

#include "sandbox/attach/attachment.h"

/* The first argument of the new image. */
#define KM_HOLDER_RESUME "--resume-attach"

/* Returns only on failure. */
KM_RESULT km_handover_send(km_attachment *self, km_error *err);
/* `argument` is the one after KM_HOLDER_RESUME, or NULL. */
KM_RESULT km_handover_receive(const char *argument, km_attachment *self, km_error *err);
