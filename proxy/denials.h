/* A tally of what a run was refused, for the summary that its user reads at the end. */
#pragma once

#include <jansson.h>

#include "audit/mask.h"
#include "proxy/process.h"
#include "rules/decide.h"

typedef struct {
    const km_verdict *verdict;
    const km_host *host;               /* NULL if it is unknown or malformed */
    uint16_t port;                     /* 0 for a lookup */
    const km_address *private_address; /* the one that was refused, or NULL */
    bool carried_fake;
    const char *name;          /* of a command or system call, in place of a host */
    const km_process *process; /* that was refused, or NULL */
} km_denial;

/* All zeroes is an empty one. */
typedef struct {
    struct km_denial_entry *entries;
    size_t count;
    uint64_t unlisted;
    char *hidden[5]; /* why releases were left out of packages' pages, the latest first */
} km_denials;

void km_denials_add(km_denials *denials, const km_denial *denial);
void km_denials_add_hidden(km_denials *denials, const char *reason);
/* Sets `denials`, `more` and `hidden` in the reply to `finish`. */
void km_denials_report(km_denials *denials, const km_mask *mask, json_t *reply);
void km_denials_drop(km_denials *denials);
