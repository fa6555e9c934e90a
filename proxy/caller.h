/* Who is at the other end of a control connection, by the kernel's word, and what the policy lets them do. */
#pragma once

#include "audit/writer.h"
#include "proxy/edition.h"

struct km_run;
struct km_worker;

/* A plain value, which any thread may copy. */
typedef struct {
    uid_t uid;
    pid_t pid;     /* 0 if it is in no PID namespace that the proxy sees */
    char name[64]; /* the number, for a user whom the policy names nowhere */
    /* It is in the proxy's own network namespace, as no sandbox is, though one may have its user's id. */
    bool is_outside;
} km_caller;

KM_RESULT km_caller_own_network(uint64_t *cookie, km_error *err);
KM_RESULT km_caller_at(int socket, uint64_t own_network, const km_edition *edition, km_caller *out,
                       km_error *err);
/* For a user who is not connected, such as a token's issuer. */
km_caller km_caller_of(uid_t uid, const km_edition *edition);

/* In a lone run the one user may do everything. */
bool km_caller_is_admin(const km_caller *caller, const struct km_worker *worker);
bool km_caller_may_use(const km_caller *caller, const struct km_worker *worker, const km_task *task);
/* May they see it, and stop it? */
bool km_caller_may_operate(const km_caller *caller, const struct km_run *run);

/* Adds `user` and `uid` to the record that is being made. */
void km_caller_record(const km_caller *caller, km_chain *chain);
