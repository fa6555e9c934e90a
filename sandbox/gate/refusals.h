/* What a system call gets that the filter did not allow, and what the log says of it. */
#pragma once

#include <linux/seccomp.h>
#include <sched.h>
#include <stdbool.h>

enum {
    KM_NAMESPACE_FLAGS = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC |
                         CLONE_NEWUTS | CLONE_NEWCGROUP | CLONE_NEWTIME,
    KM_SOCKET_TYPE_MASK = 0xf,
    KM_CALL_FCHMODAT2 = 452,
};

typedef struct {
    char name[48];
    const char *reason;
    int failure;   /* the errno */
    bool is_probe; /* programs try it to see whether it is there, and do without */
} km_refusal;

/* Whether it is a call of another architecture, whose number means something else. */
bool km_call_is_foreign(const struct seccomp_data *call);
km_refusal km_refusal_of(const struct seccomp_data *call);
