/* The processes in a namespace, as far as the caller may look into them. */
#pragma once

#include "base/strings.h"
#include "sandbox/attach/target.h"

typedef struct {
    km_strings argv;        /* of the target's own process, if it has one */
    km_strings environment; /* of them all, as they were started */
    pid_t powerful;         /* one that could use a later link in spite of the rules, or 0 */
    const char *power;      /* the capability that lets it */
} km_occupants;

/* Fails if one holds a socket of another network. `own_socket` is any of the target's. */
KM_RESULT km_occupants_survey(const km_target *target, int own_socket, km_occupants *out, km_error *err);
/* Only `argv`. */
void km_occupants_read_command(const km_target *target, km_occupants *out);
void km_occupants_drop(km_occupants *occupants);
