/* Runs a command in a sandbox whose network is served by the proxy behind a control socket. */
#pragma once

#include <jansson.h>

#include "base/exit_status.h"
#include "base/strings.h"

/* The first argument with which the launcher executes itself again. */
#define KM_LAUNCHER_RESUME "--resume-launch"

typedef struct {
    const char *task;
    const char *tool, *trace, *result_path, *socket_path; /* or NULL */
    const char *learn_command;                            /* under --learn: what to run next, but for --run */
    const km_strings *argv;
    const km_strings *labels;         /* KEY=VALUE */
    const km_strings *publish;        /* as km_ports_parse takes them */
    json_t *wishes;                   /* more members of `open`, or NULL */
    const km_strings *hide, *protect; /* beside those of the plan */
    bool is_quiet;
} km_launch_request;

/* Leaves a child to get the plan (sandbox/planner.h), and executes keymoat again with no environment.
 * Returns only on failure, with the exit status, having said why. */
int km_launch(int control_socket, const km_launch_request *request);
/* The rest of the launch, in the new image. Returns the exit status of `run`. */
int km_launch_resume(int argc, char **argv);
