#include "sandbox/gvisor/gvisor.h"

#include <unistd.h>

#include "base/memory.h"
#include "sandbox/environment.h"
#include "sandbox/gate/catalogue.h"
#include "sandbox/gate/file_ids.h"
#include "sandbox/gvisor/runsc.h"

#define OTHERWISE "leave it out, or use 'isolation: namespaces'"
#define COUNTS_THREADS "the host sees the threads of gVisor's kernel, not the processes on it"

static const struct {
    km_signal signal;
    const char *reason;
} unseen_signals[] = {{KM_SIGNAL_DENIED_COMMANDS, "the host sees no exec there"},
                      {KM_SIGNAL_DENIED_SYSCALLS, "gVisor's kernel answers the system calls itself"},
                      {KM_SIGNAL_FAILED_COMMANDS, "the host sees no exit there"},
                      {KM_SIGNAL_PROCESSES, COUNTS_THREADS}};

static KM_RESULT check_controls(const km_plan *plan, km_error *err) {
    if (plan->commands.is_gated)
        return km_fail(err, KM_E_USAGE,
                       "cannot enforce 'commands' under gVisor: the host sees no exec there; " OTHERWISE);
    for (size_t i = 0; i < KM_COUNT(unseen_signals); i++)
        if (plan->watches[unseen_signals[i].signal])
            return km_fail(err, KM_E_USAGE, "cannot monitor %s under gVisor: %s; " OTHERWISE,
                           km_signal_name(unseen_signals[i].signal), unseen_signals[i].reason);
    return KM_OK;
}

KM_RESULT km_gvisor_check_cap(const km_plan *plan, km_cap cap, km_error *err) {
    if (km_uses_gvisor(plan) && cap == KM_CAP_PROCESSES)
        return km_fail(err, KM_E_USAGE, "cannot cap processes under gVisor: " COUNTS_THREADS "; " OTHERWISE);
    return KM_OK;
}

KM_RESULT km_gvisor_check(const km_sandbox *sandbox, km_error *err) {
    if (!km_uses_gvisor(sandbox->plan))
        return KM_OK;
    KM_TRY(check_controls(sandbox->plan, err));
    KM_AUTO(km_free_drop) char *runsc = NULL;
    return km_runsc_find(&sandbox->view, &runsc, err);
}

/* Where the search on PATH should end. For a miss, the name as it was given. */
static json_t *describe_program(const km_sandbox *sandbox) {
    KM_AUTO(km_file_ids_restore) km_file_ids ids = km_file_ids_assume(&sandbox->identity);
    km_viewpoint from = {.root = sandbox->handles[KM_HANDLE_ROOT], .folder = -1};
    KM_AUTO(km_found_drop) km_found project = km_walk(&from, sandbox->view.project);
    from.folder = project.fd;
    const char *name = sandbox->plan->argv.items[0];
    const char *search_path = km_environment_get(&sandbox->plan->environment, "PATH");
    km_catalogue catalogue = {.search_path = search_path != NULL ? search_path : "/bin:/usr/bin"};
    KM_AUTO(km_found_drop) km_found file = km_catalogue_search(&catalogue, &from, name, false);
    KM_AUTO(km_free_drop) char *path = file.failure == 0 ? km_found_path(&file) : NULL;
    return km_must(json_pack("{s:o, s:b}", "path", km_json_from_text(path != NULL ? path : name), "writable",
                             path == NULL || km_found_is_writable(&from, &file)));
}

KM_RESULT km_gvisor_record_command(const km_supervisor *supervisor, km_error *err) {
    const km_sandbox *sandbox = supervisor->sandbox;
    if (!km_uses_gvisor(sandbox->plan))
        return KM_OK;
    /* The command has no number on the host, so init's stands for it. */
    json_t *members = km_must(json_pack("{s:i, s:i, s:o, s:o, s:o, s:b}", "pid", sandbox->init, "ppid",
                                        getpid(), "folder", km_json_from_text(sandbox->view.project), "argv",
                                        km_json_from_strings(&sandbox->plan->argv), "program",
                                        describe_program(sandbox), "unverified", true));
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    KM_TRY(km_proxy_ask(supervisor->proxy, "exec", members, NULL, KM_REPLY_MS, &reply, err));
    const char *decision = json_string_value(json_object_get(reply, "decision"));
    if (decision == NULL || strcmp(decision, "allow") != 0)
        return km_fail(err, KM_E_COMMAND_NOT_ALLOWED, "the proxy did not allow the command");
    return KM_OK;
}
