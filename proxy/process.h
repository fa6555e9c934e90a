/* A process in the sandbox, as the launcher names it. */
#pragma once

#include <jansson.h>

#include "audit/writer.h"

/* All zeroes is an unknown one. */
typedef struct {
    uint64_t pid;  /* the host's number */
    char *program; /* its path inside */
} km_process;

/* From a message's `pid` and `program`. */
km_process km_process_of(const json_t *message);
/* Adds what is known to the record that is being made. */
void km_process_record(const km_process *process, km_chain *chain);
void km_process_drop(km_process *process);
