#include "sandbox/gvisor/runsc.h"

#include <unistd.h>

#include "base/control/message.h"
#include "base/memory.h"
#include "sandbox/files/graft.h"
#include "sandbox/files/stand_ins.h"
#include "sandbox/gvisor/guest.h"
#include "sandbox/gvisor/stage.h"

#define BUNDLE "/bundle"

/* Never PATH, on which a project or an earlier run may have put anything. */
static const char *const places[] = {"/usr/local/bin/runsc", "/usr/bin/runsc"};

static const char *const arguments[] = {
    "runsc",
    "--root=/state",
    "--network=host",       /* the sandbox's own, which leads only to the proxy */
    "--ignore-cgroups",     /* it is in the sandbox's already */
    "--overlay2=none",      /* writes must reach the project */
    "--file-access=shared", /* the host changes files too, and keymoat their covers */
    "--host-uds=none",
    "--host-fifo=none",
    "run",
    "--bundle",
    BUNDLE,
    "keymoat",
    NULL};

static KM_RESULT check_place(const km_view *view, const char *place, const km_trail *trail, km_error *err) {
    const km_bind *bind = km_view_find(view, trail->end);
    const char *fault = NULL;
    if (!S_ISREG(trail->status.st_mode) || (trail->status.st_mode & S_IXOTH) == 0)
        fault = "is not a program that every user may run";
    else if (km_view_was_in_reach(view, trail->end) || km_view_planted_link(view, trail) != NULL ||
             (trail->status.st_mode & S_IWOTH) != 0)
        fault = "could be changed by a sandbox";
    else if (bind == NULL || bind->kind != KM_BIND_SYSTEM)
        fault = "is hidden, or leads out of the system's folders";
    if (fault != NULL)
        return km_fail(err, KM_E_USAGE, "%s %s; install runsc in /usr, and keep 'files' and --write off it",
                       place, fault);
    return KM_OK;
}

KM_RESULT km_runsc_find(const km_view *view, char **path, km_error *err) {
    for (size_t i = 0; i < KM_COUNT(places); i++) {
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(places[i]);
        if (trail.failure != 0)
            continue;
        KM_TRY(check_place(view, places[i], &trail, err));
        *path = km_strdup(trail.end);
        return KM_OK;
    }
    return km_fail(err, KM_E_USAGE,
                   "'isolation: gvisor' needs runsc in /usr/bin or /usr/local/bin; install it, as with "
                   "'apt-get install runsc'");
}

static json_t *bind_of(const char *path) {
    KM_AUTO(km_free_drop) char *source = km_format(KM_STAGE_VIEW "%s", path);
    return km_must(json_pack("{s:s, s:s, s:s, s:[s]}", "destination", path, "source", source, "type", "bind",
                             "options", "rbind"));
}

/* Nothing of the task is in it: the guest gets the command over the line. gVisor would put folders of its own
 * over /dev and /tmp, out of the reach of the `disk` cap. The guest needs the capabilities to map its ids. */
static json_t *configuration(bool has_terminal) {
    json_t *needed = km_must(json_pack("[s, s, s]", "CAP_SETUID", "CAP_SETGID", "CAP_SETFCAP"));
    json_t *process = km_must(json_pack(
        "{s:b, s:{s:i, s:i}, s:[s, s], s:s, s:b, s:{s:O, s:O, s:o}}", "terminal", has_terminal, "user", "uid",
        0, "gid", 0, "args", KM_STAGE_GUEST, KM_GUEST_ARGUMENT, "cwd", "/", "noNewPrivileges", true,
        "capabilities", "bounding", needed, "effective", needed, "permitted", needed));
    return km_must(json_pack("{s:s, s:s, s:{s:s}, s:o, s:[o, o, o], s:{}}", "ociVersion", "1.0.0", "hostname",
                             KM_HOSTNAME, "root", "path", KM_STAGE_VIEW, "process", process, "mounts",
                             bind_of("/tmp"), bind_of("/dev/shm"), bind_of(KM_STAGE_GUEST), "linux"));
}

KM_RESULT km_runsc_execute(const char *path, bool has_terminal, km_error *err) {
    KM_AUTO(km_json_drop) json_t *bundle = configuration(has_terminal);
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_message_encode(bundle, &text);
    KM_TRY(km_graft_write(BUNDLE, "config.json", km_buffer_slice(&text), err));
    KM_AUTO(km_free_drop) char *program = km_format(KM_STAGE_VIEW "%s", path);
    char *const no_variables[] = {NULL};
    execve(program, (char *const *)arguments, no_variables);
    return km_fail_errno(err, "cannot execute %s, which must be linked statically", path);
}
