#include "sandbox/attach/attachment.h"

#include <pwd.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "sandbox/attach/entry.h"
#include "sandbox/attach/fence.h"
#include "sandbox/network/netlink.h"
#include "sandbox/network/network.h"
#include "sandbox/network/routes.h"

static KM_RESULT make_netlink_sockets(km_fds *sockets, km_error *err) {
    static const int buses[] = {NETLINK_ROUTE, NETLINK_ROUTE, NETLINK_NETFILTER};
    for (size_t i = 0; i < KM_COUNT(buses); i++) {
        int kernel = km_netlink_open(buses[i]);
        if (kernel < 0)
            return km_fail_errno(err, "cannot open a netlink socket in the namespace");
        sockets->items[sockets->count++] = kernel;
    }
    return KM_OK;
}

static KM_RESULT reach_kernel(km_attachment *self, km_error *err) {
    KM_AUTO(km_fds_drop) km_fds sockets = {0};
    KM_TRY(km_entry_make(self->target.namespace, make_netlink_sockets, &sockets, err));
    self->routes = km_fd_take(&sockets.items[0]);
    self->news = km_fd_take(&sockets.items[1]);
    self->rules = km_fd_take(&sockets.items[2]);
    return KM_OK;
}

KM_RESULT km_attachment_claim(km_attachment *self, const km_attach_request *request, km_error *err) {
    KM_TRY(reach_kernel(self, err));
    KM_TRY(km_links_watch(self->news, err)); /* first, so that no link slips in between */
    KM_TRY(km_links_survey(self->routes, request->tap, &self->links, err));
    KM_TRY(km_fence_raise(self->rules, self->links.tap, err));
    km_occupants_read_command(&self->target, &self->occupants);
    /* Beside a TAP device lives the guest's monitor, whose sockets and variables are not the guest's. */
    if (request->tap == NULL)
        KM_TRY(km_occupants_survey(&self->target, self->routes, &self->occupants, err));
    return KM_OK;
}

KM_RESULT km_attachment_open(km_attachment *self, const km_attach_request *request, json_t **plan,
                             km_error *err) {
    json_t *members = km_must(json_pack("{s:o, s:o*, s:o*, s:b}", "task", km_json_from_text(request->task),
                                        "tool", km_json_from_text(request->tool), "trace",
                                        km_json_from_text(request->trace), "attached", true));
    if (request->wishes != NULL && json_object_update(members, request->wishes) < 0)
        km_out_of_memory();
    km_status status = km_proxy_ask(&self->proxy, "open", members, NULL, KM_NO_TIMEOUT, plan, err);
    const char *code = json_string_value(json_object_get(*plan, "code"));
    if (code != NULL && strcmp(code, km_code_name(KM_E_USAGE)) == 0)
        status.code = err->code = KM_E_USAGE;
    return status;
}

static json_t *describe_target(const km_target *target, const char *tap) {
    KM_AUTO(km_strings_drop) km_strings facts = {0};
    struct stat namespace = {0};
    fstat(target->namespace, &namespace);
    km_strings_adopt(&facts, km_format("namespace=net:[%ju]", (uintmax_t) namespace.st_ino));
    km_strings_adopt(&facts, target->path != NULL ? km_format("path=%s", target->path)
                                                  : km_format("pid=%d", target->pid));
    if (tap != NULL)
        km_strings_adopt(&facts, km_format("tap=%s", tap));
    return km_json_from_strings(&facts);
}

static json_t *describe_user(void) {
    const struct passwd *account = getpwuid(geteuid());
    return account != NULL ? km_json_from_text(account->pw_name) : json_sprintf("%u", geteuid());
}

static json_t *describe_environment(const km_attachment *self, const km_strings *variables) {
    json_t *all = km_json_from_strings(&self->occupants.environment);
    KM_AUTO(km_json_drop) json_t *given = km_json_from_strings(variables);
    if (json_array_extend(all, given) < 0)
        km_out_of_memory();
    return all;
}

static json_t *describe_roles(const km_fds *inlets) {
    KM_AUTO(km_strings_drop) km_strings roles = {0};
    for (size_t i = 0; i < inlets->count; i++)
        km_strings_add(&roles, km_slice_of(km_network_socket_role(inlets->items[i])));
    return km_json_from_strings(&roles);
}

static KM_RESULT make_inlets(km_attachment *self, km_error *err) {
    self->has_raised_loopback = !self->links.is_loopback_up;
    KM_TRY(km_routes_raise_loopback(self->routes, err));
    KM_TRY(km_entry_make(self->target.namespace, km_network_make_sockets, &self->inlets, err));
    if (self->links.tap != 0)
        KM_TRY(km_entry_make(self->target.namespace, km_network_make_tap_sockets, &self->inlets, err));
    return KM_OK;
}

KM_RESULT km_attachment_start(km_attachment *self, const km_attach_request *request,
                              const km_strings *variables, km_error *err) {
    KM_TRY(make_inlets(self, err));
    struct utsname machine;
    KM_AUTO(km_free_drop) char *folder = getcwd(NULL, 0);
    if (uname(&machine) < 0)
        return km_fail_errno(err, "cannot get this machine's name");
    json_t *members = km_must(json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:[sss], s:o, s:o}", "argv",
        km_json_from_strings(&self->occupants.argv), "env", describe_environment(self, variables), "user",
        describe_user(), "machine", km_json_from_text(machine.nodename), "folder",
        km_json_from_text(folder != NULL ? folder : ""), "labels", km_json_from_strings(request->labels),
        "controls", "network-redirect", "network-fence", "link-watch", "sockets",
        describe_roles(&self->inlets), "target", describe_target(&self->target, request->tap)));
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    KM_TRY(km_proxy_ask(&self->proxy, "start", members, &self->inlets, KM_REPLY_MS, &reply, err));
    km_fds_drop(&self->inlets);
    self->is_started = true;
    return KM_OK;
}

KM_RESULT km_attachment_connect(km_attachment *self, km_error *err) {
    KM_TRY(km_links_review(self->news, self->links.tap, err));
    if (self->proxy.end_reason != NULL)
        return km_fail(err, KM_E_CONTROL, "the proxy ended the run: %s", self->proxy.end_reason);
    self->has_routes = true;
    return km_routes_add(self->routes, km_network_has_ipv6(), err);
}

KM_RESULT km_attachment_settle(km_attachment *self, km_error *err) {
    KM_TRY(km_fence_make_lasting(self->rules, self->links.tap, err));
    self->has_raised_loopback = false;
    if (self->occupants.powerful != 0 && !self->is_quiet)
        km_say("process %d has %s, with which it could use a link that is added later; better drop that",
               self->occupants.powerful, self->occupants.power);
    return KM_OK;
}

KM_RESULT km_attachment_finish(km_attachment *self, int status, const char *cause, json_t **summary,
                               km_error *err) {
    self->is_started = false;
    json_t *members = km_must(json_pack("{s:i, s:s}", "status", status, "cause", cause));
    return km_proxy_ask(&self->proxy, "finish", members, NULL, KM_REPLY_MS, summary, err);
}

/* The rules go last, as they keep the next attachment waiting. */
static void release_namespace(km_attachment *self) {
    if (self->has_routes)
        km_routes_remove(self->routes);
    if (self->has_raised_loopback)
        km_routes_lower_loopback(self->routes);
    km_fds_drop(&self->inlets);
    km_fd_drop(&self->routes);
    km_fd_drop(&self->news);
    km_fd_drop(&self->rules);
}

void km_attachment_drop(km_attachment *self) {
    KM_AUTO(km_json_drop) json_t *summary = NULL;
    km_error err;
    if (self->is_started && !self->proxy.is_broken &&
        km_failed(km_attachment_finish(self, KM_EXIT_NO_SANDBOX, "failure", &summary, &err)))
        km_say("cannot record the end of the run: %s", err.reason);
    if (self->scratch_file != NULL)
        unlink(self->scratch_file);
    free(self->scratch_file);
    release_namespace(self);
    km_occupants_drop(&self->occupants);
    km_target_drop(&self->target);
    km_proxy_close(&self->proxy);
    km_fd_drop(&self->waiter);
}
