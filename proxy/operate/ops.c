/* The ops that belong to no run of the caller's (docs/control.md). */
#include "proxy/approvals/ops.h"
#include "base/version.h"
#include "proxy/gateway/op.h"
#include "proxy/operate/errand.h"
#include "proxy/operate/runs.h"

static void say_hello(km_errand *errand) {
    const km_worker *worker = errand->worker;
    json_object_update_new(errand->reply, json_pack("{s:s, s:s, s:b, s:b}", "version", KM_VERSION, "policy",
                                                    worker->edition->policy->hash, "admin",
                                                    km_caller_is_admin(&errand->caller, worker), "draining",
                                                    worker->is_draining));
    km_errand_finish(errand);
}

static const struct {
    const char *name;
    km_errand_step *begin;
} ops[] = {
    {"hello", say_hello}, {"pending", km_op_pending}, {"approve", km_op_approve},
    {"deny", km_op_deny}, {"ps", km_op_ps},           {"freeze", km_op_freeze},
    {"thaw", km_op_thaw}, {"kill", km_op_kill},       {"token", km_op_token},
};

km_errand_step *km_op_find(const char *op, const char **name) {
    for (size_t i = 0; i < KM_COUNT(ops); i++)
        if (strcmp(op, ops[i].name) == 0) {
            *name = ops[i].name;
            return ops[i].begin;
        }
    return NULL;
}
