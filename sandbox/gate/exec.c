#include "sandbox/gate/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "base/control/message.h"
#include "base/memory.h"
#include "sandbox/gate/loader.h"

/* The arguments of execveat, which execve is a case of. */
typedef struct {
    int folder;
    uint64_t path, argv, environment, flags;
} request;

static request request_of(const struct seccomp_data *call) {
    const __u64 *arguments = call->args;
    if (call->nr == SYS_execve)
        return (request){AT_FDCWD, arguments[0], arguments[1], arguments[2], 0};
    return (request){(int)arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]};
}

/* The kernel too names a file by /dev/fd when the exec starts from a descriptor. */
static int read_name(km_exec *exec, request asked) {
    KM_AUTO(km_free_drop) char *path = NULL;
    int failure = km_syscaller_read_path(exec->thread, asked.path, &path);
    bool is_empty = path[0] == '\0';
    exec->name = asked.folder == AT_FDCWD || path[0] == '/'
                     ? km_strdup(path)
                     : km_format("/dev/fd/%d%s%s", asked.folder, is_empty ? "" : "/", path);
    return failure == 0 && is_empty && (asked.flags & AT_EMPTY_PATH) == 0 ? ENOENT : failure;
}

static int check_loader(km_exec *exec, request asked, const km_catalogue *catalogue, km_viewpoint *from) {
    KM_AUTO(km_strings_drop) km_strings environment = {0};
    int failure = km_syscaller_read_strings(exec->thread, asked.environment, &environment);
    km_loader_variables(&environment, &exec->loader_variables);
    km_forecast_refuse(&exec->forecast, km_loader_refusal(catalogue, from, &exec->loader_variables));
    return failure;
}

static km_found take(km_found *found) {
    km_found taken = *found;
    *found = KM_FOUND_NOTHING;
    return taken;
}

static int read_call(km_exec *exec, request asked, int root, const km_catalogue *catalogue) {
    int failure = read_name(exec, asked);
    if (failure != 0)
        return failure;
    exec->folder = km_found_of(km_syscaller_open(exec->thread, "cwd"));
    km_viewpoint from = {.root = root, .folder = exec->folder.fd, .thread = exec->thread, .judges = true};
    KM_AUTO(km_found_drop) km_found file = km_walk(&from, exec->name);
    KM_AUTO(km_strings_drop) km_strings argv = {0};
    if (exec->folder.failure != 0 || (file.failure == EACCES && file.is_through_proc))
        return EPERM;
    failure = file.failure != 0 ? file.failure : km_syscaller_read_strings(exec->thread, asked.argv, &argv);
    if (failure != 0)
        return failure;
    failure = km_forecast_make(&exec->forecast, catalogue, &from, take(&file), exec->name, &argv);
    return failure == 0 && catalogue != NULL ? check_loader(exec, asked, catalogue, &from) : failure;
}

/* For a process that the launcher may not look into, as one whose own program is unreadable. */
static void give_up(km_exec *exec, bool is_gated) {
    km_exec_facts *facts = &exec->forecast.facts;
    km_forecast_drop(&exec->forecast);
    km_strings_add(&facts->argv, km_slice_of(exec->name));
    facts->program.path = km_strdup(exec->name);
    exec->is_unverified = !is_gated;
    if (is_gated)
        facts->refusal = km_strdup("keymoat may not look into the process that asks");
}

int km_exec_read(km_exec *exec, const struct seccomp_notif *call, int root, const km_catalogue *catalogue) {
    *exec = (km_exec){.thread = (pid_t)call->pid, .folder = KM_FOUND_NOTHING, .forecast = KM_NO_FORECAST};
    int failure = read_call(exec, request_of(&call->data), root, catalogue);
    if (failure == EPERM)
        give_up(exec, catalogue != NULL);
    else if (failure != 0)
        return failure;
    return km_syscaller_identify(exec->thread, &exec->caller) ? 0 : ESRCH;
}

static bool are_same(const km_strings *a, const km_strings *b) {
    for (size_t i = 0; i < KM_MIN(a->count, b->count); i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

static bool is_same_place(const km_found *a, const km_found *b) {
    return a->failure == 0 && b->failure == 0 && km_is_same_inode(&a->status, &b->status) &&
           a->status.stx_mnt_id == b->status.stx_mnt_id;
}

static bool has_same_loader_variables(const km_exec *exec) {
    KM_AUTO(km_strings_drop) km_strings environment = {0};
    KM_AUTO(km_strings_drop) km_strings variables = {0};
    bool is_read = km_syscaller_list(exec->caller.process, "environ", &environment);
    km_loader_variables(&environment, &variables);
    return is_read && are_same(&variables, &exec->loader_variables);
}

bool km_exec_confirm(km_exec *exec, bool is_gated) {
    pid_t process = exec->caller.process;
    KM_AUTO(km_found_drop) km_found program = km_found_of(km_syscaller_open(process, "exe"));
    KM_AUTO(km_found_drop) km_found folder = km_found_of(km_syscaller_open(process, "cwd"));
    km_exec_facts loaded = {0};
    bool is_read =
        km_syscaller_list(process, "cmdline", &loaded.argv) && loaded.argv.count > 0 && program.failure == 0;
    if (is_read && are_same(&loaded.argv, &exec->forecast.facts.argv) && program.fd >= 0 &&
        km_is_same_inode(&program.status, &exec->forecast.program.status) &&
        is_same_place(&folder, &exec->folder) && (!is_gated || has_same_loader_variables(exec))) {
        km_exec_facts_drop(&loaded);
        return true;
    }
    if (is_read) {
        loaded.program.path = km_syscaller_link(process, "exe");
        km_exec_facts_drop(&exec->forecast.facts);
        exec->forecast.facts = loaded;
        km_found_drop(&exec->folder);
        exec->folder = folder;
        folder = KM_FOUND_NOTHING;
    } else {
        km_exec_facts_drop(&loaded);
        exec->is_unverified = !is_gated;
    }
    if (is_gated)
        km_forecast_refuse(
            &exec->forecast,
            km_strdup(
                "what the kernel loaded is not what was asked for and decided, so the process was killed"));
    return false;
}

bool km_exec_repeats(const km_exec *exec, const km_exec *earlier) {
    const km_exec_facts *now = &exec->forecast.facts;
    const km_exec_facts *then = &earlier->forecast.facts;
    if (!are_same(&now->program.called, &then->program.called) ||
        !are_same(&now->script.called, &then->script.called) ||
        !is_same_place(&exec->folder, &earlier->folder) ||
        !are_same(&exec->loader_variables, &earlier->loader_variables) ||
        now->argv.count != then->argv.count || now->is_script_executed != then->is_script_executed ||
        now->is_script_fixed != then->is_script_fixed || strcmp(now->program.path, then->program.path) != 0 ||
        (now->is_script_executed && strcmp(now->script.path, then->script.path) != 0))
        return false;
    for (size_t i = 0; i < now->argv.count; i++)
        if (!(now->is_script_executed && i == now->script_at) &&
            strcmp(now->argv.items[i], then->argv.items[i]) != 0)
            return false;
    return true;
}

bool km_exec_is_unchanged(const km_exec *exec, const km_exec *earlier) {
    KM_AUTO(km_json_drop) json_t *now = km_exec_report(exec);
    KM_AUTO(km_json_drop) json_t *then = km_exec_report(earlier);
    json_object_del(now, "ppid"); /* its parent may have ended meanwhile */
    json_object_del(then, "ppid");
    return json_equal(now, then) && is_same_place(&exec->folder, &earlier->folder) &&
           is_same_place(&exec->forecast.program, &earlier->forecast.program) &&
           are_same(&exec->loader_variables, &earlier->loader_variables);
}

void km_exec_drop(km_exec *exec) {
    free(exec->name);
    km_found_drop(&exec->folder);
    km_strings_drop(&exec->loader_variables);
    km_forecast_drop(&exec->forecast);
}

void km_exec_free(km_exec *exec) {
    if (exec != NULL)
        km_exec_drop(exec);
    free(exec);
}
