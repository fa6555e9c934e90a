/* One sandbox, as the launcher sees it: made step by step, and ended by killing its init. */
#pragma once

#include "sandbox/files/view.h"
#include "sandbox/identity.h"
#include "sandbox/plan.h"

/* Descriptors that can be opened only inside. Init hands them to the launcher, and keeps none. */
typedef enum {
    KM_HANDLE_ROOT, /* O_PATH */
    KM_HANDLE_USER_NAMESPACE,
    KM_HANDLE_MOUNT_NAMESPACE,
    KM_HANDLE_SOCKET_TABLE,  /* a NETLINK_SOCK_DIAG socket, if the kernel has those */
    KM_HANDLE_TERMINAL,      /* the master side of the sandbox's pty, if it has one */
    KM_HANDLE_NOTIFICATIONS, /* of its seccomp filter */
    KM_HANDLE_COUNT
} km_handle;

typedef struct {
    const km_plan *plan;
    km_identity identity;
    km_view view;
    struct km_limits *limits;
    struct km_terminal *terminal;
    pid_t init;
    int channel;                  /* the launcher's end, or in init its own */
    km_fds sockets;               /* for the proxy */
    int handles[KM_HANDLE_COUNT]; /* or -1 */
} km_sandbox;

/* One that is not made yet, but can be dropped. */
km_sandbox km_sandbox_for(const km_plan *plan);
/* On success every control is in force, and init waits for KM_NOTE_PROCEED to start the command. */
KM_RESULT km_sandbox_make(km_sandbox *sandbox, km_error *err);
/* The names of those controls, for the log. */
km_strings km_sandbox_controls(const km_sandbox *sandbox);
/* Starts to end every process in it, without waiting. */
void km_sandbox_kill(km_sandbox *sandbox);
/* Returns when no process is left in it. */
void km_sandbox_end(km_sandbox *sandbox);
void km_sandbox_drop(km_sandbox *sandbox);
