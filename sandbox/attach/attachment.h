/* Someone else's network namespace under a run. The steps are listed in their order. If one fails, dropping
 * the attachment leaves the namespace as it was. */
#pragma once

#include "sandbox/attach/links.h"
#include "sandbox/attach/occupants.h"
#include "sandbox/proxy_link.h"

typedef struct {
    km_proxy_link proxy;
    km_target target;
    int routes, news, rules; /* netlink sockets inside: to ask, to hear of links, and to own the rules */
    km_links links;
    km_fds inlets;
    km_occupants occupants;
    bool is_started, has_raised_loopback, has_routes;
    char *scratch_file; /* goes with the run; or NULL */
    int waiter;         /* see detach.h; or -1 */
    bool is_quiet;
} km_attachment;

#define KM_NO_ATTACHMENT                                                                                     \
    ((km_attachment){                                                                                        \
        .proxy.socket = -1, .target = KM_NO_TARGET, .routes = -1, .news = -1, .rules = -1, .waiter = -1})

typedef struct {
    const char *task;
    const char *tool, *trace, *tap; /* or NULL */
    const km_strings *labels;
    json_t *wishes; /* more members for `open`, or NULL */
} km_attach_request;

/* Checks the target for other ways out, and takes it. */
KM_RESULT km_attachment_claim(km_attachment *self, const km_attach_request *request, km_error *err);
/* `*plan` is the proxy's reply, also if that is a refusal. */
KM_RESULT km_attachment_open(km_attachment *self, const km_attach_request *request, json_t **plan,
                             km_error *err);
/* Puts the run on record. `variables` are those that the workload will be given. */
KM_RESULT km_attachment_start(km_attachment *self, const km_attach_request *request,
                              const km_strings *variables, km_error *err);
/* Gives the namespace its network. */
KM_RESULT km_attachment_connect(km_attachment *self, km_error *err);
/* From here on the namespace stays fenced, and its loopback up, whatever becomes of the run. */
KM_RESULT km_attachment_settle(km_attachment *self, km_error *err);

/* Puts the end of a started run on record. `*summary` is the proxy's reply. */
KM_RESULT km_attachment_finish(km_attachment *self, int status, const char *cause, json_t **summary,
                               km_error *err);
/* Takes the network away again. A run that is not finished is recorded as a failure. */
void km_attachment_drop(km_attachment *self);
