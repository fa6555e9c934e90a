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
#include "proxy/session.h"

enum { MAX_DESCRIPTORS = 1 << 20 };

/* The keys that it holds come from the keeper, and only for the task at hand. */
static void wipe_environment(void) {
    for (char **variable = environ; variable != NULL && *variable != NULL; variable++)
        explicit_bzero(*variable, strlen(*variable));
    clearenv();
}

/* Of the user's descriptors only standard error stays, for a crash's last words. */
static KM_RESULT close_descriptors(int control_socket, int keeper_socket, km_error *err) {
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
        return km_fail_errno(err, "cannot open /dev/null");
    return km_fd_close_others((int[]){control_socket, keeper_socket}, 2, err);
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

static KM_RESULT prepare(const km_policy *policy, size_t *descriptors, km_error *err) {
    if (policy->secret_count > 0 || policy->upstream.proxy_auth != NULL)
        KM_TRY(km_vault_open(err));
    /* OpenSSL reads its configuration now, while there are files and variables to read. */
    if (OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL) != 1)
        return km_fail(err, KM_E_SYSTEM, "cannot start OpenSSL; check its configuration file");
    wipe_environment();
    tune_allocator();
    json_set_alloc_funcs(malloc, km_wipe_and_free); /* it reads tokens */
    KM_TRY(claim_descriptors(descriptors, err));
    return km_proxy_confine(err);
}

int km_proxy_serve(int control_socket, int keeper_socket, const km_proxy_config *config) {
    km_error err;
    size_t descriptors = 0;
    km_worker *worker = NULL;
    if (km_failed(close_descriptors(control_socket, keeper_socket, &err)) ||
        km_failed(prepare(config->policy, &descriptors, &err)) ||
        km_failed(km_worker_new(config, keeper_socket, descriptors, &worker, &err)) ||
        km_failed(km_session_begin(worker, control_socket, &err))) {
        km_session_refuse(control_socket, &err);
        return EXIT_FAILURE;
    }
    km_loop_run(&worker->loop);
    if (km_worker_free(worker))
        return EXIT_SUCCESS;
    km_say("internal error: the proxy ended with something still open");
    return EXIT_FAILURE;
}
