/* keymoat serve */
#include <sched.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/serve/supervisor.h"
#include "proxy/fleet.h"

enum { DEFAULT_DRAIN_MS = 25000 }; /* within the 30 s that Kubernetes gives a pod */

static KM_RESULT choose_workers(const char *given, uint64_t *workers, km_error *err) {
    cpu_set_t usable;
    if (given == NULL)
        *workers = sched_getaffinity(0, sizeof usable, &usable) == 0
                       ? KM_MIN((uint64_t)CPU_COUNT(&usable), KM_MAX_WORKERS)
                       : KM_MAX_WORKERS;
    else if (!km_slice_number(km_slice_of(given), KM_MAX_WORKERS, workers) || *workers == 0)
        return km_fail(err, KM_E_USAGE, "--workers is a number from 1 to %d", KM_MAX_WORKERS);
    return KM_OK;
}

static KM_RESULT read_options(const km_arguments *arguments, uint64_t *workers, uint64_t *drain_ms,
                              km_error *err) {
    if (arguments->operands.count > 0)
        return km_fail(err, KM_E_USAGE, "serve runs no command; 'keymoat run --socket PATH' does");
    if (arguments->socket_path == NULL)
        return km_fail(err, KM_E_USAGE, "serve needs --socket PATH");
    if (arguments->drain != NULL)
        KM_TRY(km_amount_parse(KM_AMOUNT_TIME, "--drain", km_slice_of(arguments->drain), drain_ms, err));
    return choose_workers(arguments->workers, workers, err);
}

static int run(const km_arguments *arguments) {
    uint64_t workers = 0;
    uint64_t drain_ms = DEFAULT_DRAIN_MS;
    km_error err;
    if (km_failed(read_options(arguments, &workers, &drain_ms, &err))) {
        km_say("%s", err.reason);
        return KM_EXIT_USAGE;
    }
    return km_supervise_server(arguments, workers, drain_ms);
}

const km_command km_command_serve = {
    .name = "serve",
    .operands = "",
    .summary = "Be one proxy for many sandboxes",
    .details =
        "It holds the keys and the policy, and callers need neither:\n"
        "\n"
        "  keymoat serve --socket /run/keymoat/control.sock --policy fleet.yaml\n"
        "  keymoat run --socket /run/keymoat/control.sock --task review -- python3 agent.py\n"
        "\n"
        "SIGHUP reloads the policy and reopens the log. SIGTERM drains. Exits with 0 after a drain, 1\n"
        "if the proxy failed, or 2 if it could not start.\n",
    .takes = KM_TAKES_POLICY_FILE | KM_TAKES_SOCKET | KM_TAKES_AUDIT | KM_TAKES_SERVER,
    .usage_status = KM_EXIT_USAGE,
    .run = run,
};
