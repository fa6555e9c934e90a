/* One exec: what its caller asked for, and then whether that is what the kernel loaded. */
#pragma once

#include <jansson.h>
#include <linux/seccomp.h>

#include "sandbox/gate/forecast.h"
#include "sandbox/gate/syscaller.h"

typedef struct {
    pid_t thread;
    km_syscaller caller;
    char *name;      /* the path, as the kernel passes it to an interpreter */
    km_found folder; /* the working directory */
    km_strings loader_variables;
    km_forecast forecast;
    bool is_unverified; /* execs aren't gated, and these facts can't be confirmed */
} km_exec;

/* Reads the call out of its caller, which can still change any of it. `catalogue` is NULL if execs aren't
 * gated. Returns 0, or the errno of an exec that would run nothing. Drop `exec` either way. */
int km_exec_read(km_exec *exec, const struct seccomp_notif *call, int root, const km_catalogue *catalogue);
/* For a process that is stopped before its new program's first instruction, where nothing can change any
 * more. If that is not what was read, the facts become the true ones, and under a gate a refusal. */
bool km_exec_confirm(km_exec *exec, bool is_gated);
/* Whether it asks for the same as the earlier one, though it may name the file by another folder. */
bool km_exec_repeats(const km_exec *exec, const km_exec *earlier);
/* The members of an `exec` report. */
json_t *km_exec_report(const km_exec *exec);
/* Whether the two would be reported alike, and have the kernel load the same file in the same folder. */
bool km_exec_is_unchanged(const km_exec *exec, const km_exec *earlier);
void km_exec_drop(km_exec *exec);
/* For one from KM_NEW, or NULL. */
void km_exec_free(km_exec *exec);
