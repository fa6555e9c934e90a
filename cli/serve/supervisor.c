#include "cli/serve/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/policy_source.h"
#include "cli/serve/server.h"
#include "cli/serve/service_manager.h"
#include "proxy/server/steering.h"

typedef struct {
    km_server_processes processes;
    bool is_reloading, wants_reload;
    unsigned stops; /* the first drains, the second ends the runs, the third kills */
    bool has_failed;
} supervisor;

/* A proxy that can't be told is gone, perhaps having just drained. Its status says whether it failed. */
static void steer(supervisor *self, const char *op) {
    km_error unused;
    if (km_failed(km_server_steer(&self->processes, op, &unused)))
        km_fd_drop(&self->processes.steering);
}

static void reload_if_wanted(supervisor *self) {
    if (!self->wants_reload || self->is_reloading)
        return;
    self->wants_reload = false;
    if (self->stops == 0)
        km_service_manager_tell("RELOADING=1");
    km_error unused;
    self->is_reloading = !km_failed(km_server_offer_policy(&self->processes, &unused));
}

static void take_outcome(supervisor *self, const json_t *outcome) {
    km_error err;
    bool is_good = !km_failed(km_steering_read_outcome(outcome, &err));
    if (is_good) {
        self->processes.keeper = self->processes.next_keeper;
        km_say("reloaded the policy");
    } else {
        km_policy_complain(&err);
        km_say("did not reload: the old policy stays in force");
    }
    if (self->stops == 0)
        km_service_manager_tell(is_good ? "READY=1\nSTATUS=Serving"
                                        : "READY=1\nSTATUS=Serving the old policy: the last reload failed");
    self->is_reloading = false;
}

static void hear_proxy(supervisor *self) {
    km_server_processes *processes = &self->processes;
    km_error unused;
    if (km_failed(km_inbox_fill(&processes->inbox, processes->steering, &unused)))
        km_fd_drop(&processes->steering);
    KM_AUTO(km_json_drop) json_t *outcome = NULL;
    if (!km_failed(km_inbox_take(&processes->inbox, &outcome, &unused)) && outcome != NULL)
        take_outcome(self, outcome);
}

static void stop(supervisor *self) {
    if (++self->stops == 1) {
        km_service_manager_tell("STOPPING=1");
        km_say("draining: runs have up to %s to end; another signal ends them now",
               km_amount_format(KM_AMOUNT_TIME, self->processes.drain_ms).text);
    }
    if (self->stops <= 2)
        steer(self, self->stops == 1 ? KM_STEER_DRAIN : KM_STEER_STOP);
    else
        kill(self->processes.proxy, SIGKILL);
}

static void say_how_it_ended(const char *name, int status) {
    if (WIFSIGNALED(status))
        km_say("%s died of signal %d (%s)", name, WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        km_say("%s failed with status %d", name, WEXITSTATUS(status));
}

/* Without its keeper the proxy can load no key and resolve no name, so it had better be started again. */
static void reap(supervisor *self) {
    km_server_processes *processes = &self->processes;
    int status = 0;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        bool is_proxy = child == processes->proxy;
        if (is_proxy)
            processes->proxy = 0;
        if (status == 0 || (!is_proxy && child != processes->keeper))
            continue;
        say_how_it_ended(is_proxy ? "keymoat-proxy" : "keymoat-keeper", status);
        self->has_failed = true;
        if (!is_proxy)
            steer(self, KM_STEER_STOP);
    }
}

static void take_signal(supervisor *self, int signals) {
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGCHLD)
        reap(self);
    else if (info.ssi_signo == SIGHUP)
        self->wants_reload = true;
    else
        stop(self);
}

static void attend(supervisor *self, int signals) {
    while (self->processes.proxy != 0) {
        struct pollfd watched[] = {{.fd = self->processes.steering, .events = POLLIN},
                                   {.fd = signals, .events = POLLIN}};
        if (poll(watched, KM_COUNT(watched), -1) <= 0)
            continue;
        if (watched[0].revents != 0)
            hear_proxy(self);
        if (watched[1].revents != 0)
            take_signal(self, signals);
        if (self->processes.steering >= 0)
            reload_if_wanted(self);
    }
}

/* Before anything starts, so that an early signal waits. The keys in the environment stay out of reach. */
static KM_RESULT take_charge(int *signals, km_error *err) {
    static const int taken[] = {SIGHUP, SIGINT, SIGTERM, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < KM_COUNT(taken); i++)
        sigaddset(&set, taken[i]);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    if (sigprocmask(SIG_BLOCK, &set, NULL) < 0 || (*signals = signalfd(-1, &set, SFD_CLOEXEC)) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return km_fail_errno(err, "cannot take signals");
    return KM_OK;
}

int km_supervise_server(const km_arguments *arguments, size_t workers, uint64_t drain_ms) {
    supervisor self = {
        .processes = {.arguments = arguments, .workers = workers, .drain_ms = drain_ms, .steering = -1}};
    KM_AUTO(km_fd_drop) int signals = -1;
    km_error err;
    if (km_failed(take_charge(&signals, &err)) || km_failed(km_server_start(&self.processes, &err))) {
        km_policy_complain(&err);
        km_server_drop(&self.processes);
        return KM_EXIT_USAGE;
    }
    km_say("serving on %s with %zu worker%s", arguments->socket_path, workers, workers == 1 ? "" : "s");
    km_service_manager_tell("READY=1\nSTATUS=Serving");
    attend(&self, signals);
    km_server_drop(&self.processes);
    return self.has_failed ? KM_EXIT_NO : KM_EXIT_YES;
}
