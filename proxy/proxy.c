#include "proxy/proxy.h"

#include <fcntl.h>
#include <jansson.h>
#include <malloc.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/vault.h"
#include "proxy/confine.h"
#include "proxy/house.h"
#include "proxy/server/steward.h"
#include "proxy/session.h"

enum { MAX_DESCRIPTORS = 1 << 20 };
#define LONE_VAULT_BYTES KM_MIB(8)
#define SERVER_VAULT_BYTES KM_MIB(256)

/* The keys that it holds come from the keeper, and only for the task at hand. */
static void wipe_environment(void) {
    for (char **variable = environ; variable != NULL && *variable != NULL; variable++)
        explicit_bzero(*variable, strlen(*variable));
    clearenv();
}

/* Of the user's descriptors only standard error stays, for a crash's last words. */
static KM_RESULT close_descriptors(int parent_socket, int keeper_socket, const km_doors *doors,
                                   km_error *err) {
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
        return km_fail_errno(err, "cannot open /dev/null");
    int kept[2 + KM_DOOR_COUNT] = {parent_socket, keeper_socket};
    size_t count = 2;
    for (size_t kind = 0; kind < KM_DOOR_COUNT; kind++)
        if (doors->sockets[kind] >= 0)
            kept[count++] = doors->sockets[kind];
    return km_fd_close_others(kept, count, err);
}

static KM_RESULT claim_descriptors(size_t *count, km_error *err) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return km_fail_errno(err, "cannot read the limit on descriptors");
    limit.rlim_cur = KM_MIN(limit.rlim_max, MAX_DESCRIPTORS);
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
        return km_fail_errno(err, "cannot raise the limit on descriptors");
    *count = limit.rlim_cur;
    return KM_OK;
}

/* Buffers come and go with every burst of data; by default each would be a system call. */
static void tune_allocator(void) {
    mallopt(M_MMAP_THRESHOLD, (int)KM_MIB(1));
    mallopt(M_TRIM_THRESHOLD, (int)KM_MIB(4));
}

/* A reload may bring the first key. */
static bool needs_vault(const km_proxy_config *config) {
    const km_policy *policy = config->briefing.policy;
    return config->workers > 0 || policy->secret_count > 0 || policy->upstream.proxy_auth != NULL ||
           policy->judge.auth != NULL || policy->ca_folder != NULL || policy->audit.sign_path != NULL;
}

static KM_RESULT prepare(const km_proxy_config *config, size_t *descriptors, km_error *err) {
    if (needs_vault(config))
        KM_TRY(km_vault_open(config->workers > 0 ? SERVER_VAULT_BYTES : LONE_VAULT_BYTES, err));
    /* OpenSSL reads its configuration now, while there are files and variables to read. */
    if (OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL) != 1)
        return km_fail(err, KM_E_SYSTEM, "cannot start OpenSSL; check its configuration file");
    wipe_environment();
    tune_allocator();
    json_set_alloc_funcs(malloc, km_wipe_and_free); /* it reads tokens */
    KM_TRY(claim_descriptors(descriptors, err));
    return km_proxy_confine(config->workers > 0, err);
}

static KM_RESULT open_fleet(int parent_socket, int keeper_socket, km_proxy_config *config, km_fleet **fleet,
                            km_error *err) {
    km_fleet_size size = {
        .is_shared = config->workers > 0, .workers = KM_MAX(config->workers, 1), .doors = &config->doors};
    KM_TRY(close_descriptors(parent_socket, keeper_socket, &config->doors, err));
    KM_TRY(prepare(config, &size.descriptors, err));
    KM_TRY(km_fleet_new(size, &config->briefing, keeper_socket, fleet, err));
    km_briefing_drop(&config->briefing);
    if (size.is_shared)
        KM_TRY(km_house_open(*fleet, config->argv, err));
    return km_doors_open((*fleet)->workers[0], &config->doors, err);
}

static int close_fleet(km_fleet *fleet, int status) {
    if (km_fleet_free(fleet))
        return status;
    km_say("internal error: the proxy ended with something still open");
    return EXIT_FAILURE;
}

static int serve_launcher(int control_socket, int keeper_socket, km_proxy_config *config) {
    km_fleet *fleet = NULL;
    km_error err;
    if (km_failed(open_fleet(control_socket, keeper_socket, config, &fleet, &err)) ||
        km_failed(km_session_begin(fleet->workers[0], control_socket, &err))) {
        km_session_refuse(control_socket, &err);
        return EXIT_FAILURE;
    }
    km_fd_drop(&keeper_socket);
    km_loop_run(&fleet->workers[0]->loop);
    return close_fleet(fleet, EXIT_SUCCESS);
}

static int serve_many(int supervisor_socket, int keeper_socket, km_proxy_config *config) {
    km_fleet *fleet = NULL;
    km_error err;
    if (km_failed(open_fleet(supervisor_socket, keeper_socket, config, &fleet, &err))) {
        km_steward_refuse(supervisor_socket, &err);
        return EXIT_FAILURE;
    }
    return close_fleet(fleet, km_steward_serve(fleet, supervisor_socket, keeper_socket, config->drain_ms));
}

int km_proxy_serve(int parent_socket, int keeper_socket, km_proxy_config *config) {
    return (config->workers > 0 ? serve_many : serve_launcher)(parent_socket, keeper_socket, config);
}
