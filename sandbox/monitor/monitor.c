#include "sandbox/monitor/monitor.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "sandbox/monitor/frost.h"
#include "sandbox/monitor/holder.h"
#include "sandbox/monitor/socket_table.h"

struct km_monitor {
    km_supervisor *supervisor;
    km_frost frost;
    km_holder_search search;
};

static bool read_end(const json_t *address, const json_t *port, km_address *address_out, uint16_t *port_out) {
    *port_out = (uint16_t)json_integer_value(port);
    return json_is_string(address) && km_address_parse(km_slice_of(json_string_value(address)), address_out);
}

static pid_t find_owner(km_monitor *self, const json_t *event) {
    km_socket_ends ends;
    if (!read_end(json_object_get(event, "from"), json_object_get(event, "from_port"), &ends.from,
                  &ends.from_port) ||
        !read_end(json_object_get(event, "to"), json_object_get(event, "to_port"), &ends.to, &ends.to_port))
        return 0;
    uint32_t inode = km_socket_table_find(self->supervisor->sandbox->handles[KM_HANDLE_SOCKET_TABLE], &ends);
    return inode != 0 ? km_holder_find(&self->search, inode, km_deadline_after(0).ms) : 0;
}

/* The kernel spells it from the root of the process's own mount namespace. */
static json_t *program_of(pid_t pid) {
    KM_AUTO(km_free_drop) char *link = km_format("/proc/%d/exe", pid);
    char path[PATH_MAX];
    ssize_t len = readlink(link, path, sizeof path);
    return len > 0 ? km_json_from_bytes((km_slice){path, (size_t)len}) : NULL;
}

static void name_owner(km_monitor *self, const json_t *event) {
    pid_t pid = find_owner(self, event);
    json_t *answer =
        json_pack("{s:O*, s:o*, s:o*}", "conn", json_object_get(event, "conn"), "pid",
                  pid != 0 ? json_integer(pid) : NULL, "program", pid != 0 ? program_of(pid) : NULL);
    km_proxy_submit(self->supervisor->proxy, "owner", km_must(answer), NULL, NULL);
}

static void on_event(void *owner, const json_t *event) {
    km_monitor *self = owner;
    const char *name = json_string_value(json_object_get(event, "event"));
    if (strcmp(name, "connection") == 0)
        name_owner(self, event);
    else if (strcmp(name, "freeze") == 0 && !self->supervisor->is_over)
        km_frost_freeze(&self->frost, event);
    else if (strcmp(name, "thaw") == 0 && !self->supervisor->is_over)
        km_frost_thaw(&self->frost, event);
}

/* Under gVisor every socket is its kernel's. */
bool km_monitor_finds_owners(const km_sandbox *sandbox) {
    return sandbox->handles[KM_HANDLE_SOCKET_TABLE] >= 0 &&
           sandbox->plan->isolation == KM_ISOLATION_NAMESPACES;
}

KM_RESULT km_monitor_open(km_supervisor *supervisor, km_monitor **out, km_error *err) {
    (void)err;
    km_monitor *self = *out = KM_NEW(km_monitor);
    self->supervisor = supervisor;
    self->search.init = supervisor->sandbox->init;
    km_frost_open(&self->frost, supervisor);
    supervisor->proxy->on_event = on_event;
    supervisor->proxy->event_owner = self;
    return KM_OK;
}

void km_monitor_close(km_monitor *monitor) {
    if (monitor == NULL)
        return;
    km_proxy_link *proxy = monitor->supervisor->proxy;
    km_proxy_forget(proxy, monitor);
    proxy->on_event = NULL;
    proxy->event_owner = NULL;
    km_frost_close(&monitor->frost);
    free(monitor);
}

bool km_monitor_is_frozen(const km_supervisor *supervisor) {
    const km_monitor *self = supervisor->proxy->event_owner;
    return self != NULL && self->frost.reason != NULL;
}

bool km_monitor_take_signal(km_supervisor *supervisor, int number, pid_t sender) {
    km_monitor *self = supervisor->proxy->event_owner;
    return km_monitor_is_frozen(supervisor) && km_frost_take_signal(&self->frost, number, sender);
}
