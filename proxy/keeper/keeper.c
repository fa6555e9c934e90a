#include "proxy/keeper/keeper.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/control/socket.h"
#include "base/file.h"
#include "proxy/keeper/home_seed.h"
#include "proxy/keeper/log_file.h"
#include "proxy/keeper/protocol.h"
#include "proxy/secrets/secret.h"

#define MAX_KEY_FILE_BYTES (4 * KM_SECRET_MAX_BYTES) /* room for UTF-16, and blank lines */

static KM_RESULT attach_bytes(km_slice bytes, km_fds *reply, km_error *err) {
    KM_TRY(km_memfd_of(bytes, &reply->items[reply->count], err));
    reply->count++;
    return KM_OK;
}

/* A NULL path gives an empty file. */
static KM_RESULT attach_file(const char *path, const char *what, size_t max_bytes, km_fds *reply,
                             km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer bytes = {.is_sensitive = true};
    if (path != NULL)
        KM_TRY(km_file_read(path, what, max_bytes, &bytes, err));
    return attach_bytes(km_buffer_slice(&bytes), reply, err);
}

static bool is_missing(const char *path) {
    return access(path, F_OK) < 0 && errno == ENOENT;
}

static KM_RESULT attach_file_if_any(const char *path, km_fds *reply, km_error *err) {
    return attach_file(is_missing(path) ? NULL : path, "the file", KM_KEEPER_MAX_BYTES, reply, err);
}

static KM_RESULT answer_log(const km_keeper_config *config, uint32_t index, km_fds *reply, km_error *err) {
    (void)index;
    KM_TRY(km_log_file_open(config->log_path, config->makes_log_folder, &reply->items[0], err));
    reply->count = 1;
    return KM_OK;
}

static KM_RESULT answer_roots(const km_keeper_config *config, uint32_t index, km_fds *reply, km_error *err) {
    (void)index;
    KM_TRY(attach_file(config->roots_path, "the trusted roots", KM_KEEPER_MAX_BYTES, reply, err));
    return attach_file(config->policy->upstream.ca_path, "upstream.ca", KM_KEEPER_MAX_BYTES, reply, err);
}

static const km_secret_spec *secret_of_task(const km_keeper_config *config, uint32_t index) {
    if (config->task == NULL || index >= config->policy->secret_count)
        return NULL;
    for (size_t i = 0; i < config->task->secret_count; i++)
        if (config->task->secrets[i] == &config->policy->secrets[index])
            return config->task->secrets[i];
    return NULL;
}

static KM_RESULT attach_variable(const km_secret_spec *secret, km_fds *reply, km_error *err) {
    const char *value = getenv(secret->from);
    if (secret->is_optional && (value == NULL || value[0] == '\0'))
        return KM_OK;
    if (value == NULL)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "the variable %s is not set (or not exported)",
                       secret->from);
    return attach_bytes(km_slice_of(value), reply, err);
}

static KM_RESULT attach_secret(const km_secret_spec *secret, km_fds *reply, km_error *err) {
    if (secret == NULL)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "it does not belong to this task");
    if (secret->source == KM_SOURCE_INLINE)
        return attach_bytes(km_slice_of(secret->from), reply, err);
    if (secret->source == KM_SOURCE_ENV)
        return attach_variable(secret, reply, err);
    if (secret->is_optional && is_missing(secret->from))
        return KM_OK;
    return attach_file(secret->from, "the key file", MAX_KEY_FILE_BYTES, reply, err);
}

static KM_RESULT answer_secret(const km_keeper_config *config, uint32_t index, km_fds *reply, km_error *err) {
    return attach_secret(secret_of_task(config, index), reply, err);
}

static KM_RESULT answer_proxy_auth(const km_keeper_config *config, uint32_t index, km_fds *reply,
                                   km_error *err) {
    (void)index;
    return attach_secret(config->policy->upstream.proxy_auth, reply, err);
}

static KM_RESULT answer_home_seed(const km_keeper_config *config, uint32_t index, km_fds *reply,
                                  km_error *err) {
    (void)index;
    if (config->task == NULL || config->task->files.home == NULL)
        return km_fail(err, KM_E_CONTROL, "this task has no lasting home");
    km_seed seed;
    KM_TRY(km_home_seed(config->state_folder, config->task->files.home, &seed, err));
    return attach_bytes((km_slice){(const char *)seed.bytes, sizeof seed.bytes}, reply, err);
}

static KM_RESULT attach_own_addresses(km_fds *reply, km_error *err) {
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) < 0)
        return km_fail_errno(err, "cannot list this machine's addresses");
    KM_AUTO(km_buffer_drop) km_buffer addresses = {0};
    for (const struct ifaddrs *entry = interfaces; entry != NULL; entry = entry->ifa_next) {
        km_address address;
        if (entry->ifa_addr != NULL && km_sockaddr_split(entry->ifa_addr, &address, NULL))
            km_buffer_add(&addresses, (km_slice){(const char *)&address, sizeof address});
    }
    freeifaddrs(interfaces);
    return attach_bytes(km_buffer_slice(&addresses), reply, err);
}

static KM_RESULT answer_machine(const km_keeper_config *config, uint32_t index, km_fds *reply,
                                km_error *err) {
    (void)config, (void)index;
    KM_TRY(attach_file_if_any("/etc/resolv.conf", reply, err));
    KM_TRY(attach_file_if_any("/etc/hosts", reply, err));
    return attach_own_addresses(reply, err);
}

static km_status (*const answers[KM_ASK_COUNT])(const km_keeper_config *, uint32_t, km_fds *, km_error *) = {
    [KM_ASK_LOG] = answer_log,
    [KM_ASK_ROOTS] = answer_roots,
    [KM_ASK_SECRET] = answer_secret,
    [KM_ASK_MACHINE] = answer_machine,
    [KM_ASK_PROXY_AUTH] = answer_proxy_auth,
    [KM_ASK_HOME_SEED] = answer_home_seed,
};

int km_keeper_serve(int socket, const km_keeper_config *config) {
    for (;;) {
        km_keeper_request request;
        ssize_t got = TEMP_FAILURE_RETRY(recv(socket, &request, sizeof request, MSG_TRUNC));
        if (got != (ssize_t)sizeof request || request.ask >= KM_ASK_COUNT)
            return got == 0 || (got < 0 && errno == ECONNRESET) ? EXIT_SUCCESS : EXIT_FAILURE;
        km_keeper_reply reply = {0};
        KM_AUTO(km_fds_drop) km_fds fds = {0};
        if (km_failed(answers[request.ask](config, request.index, &fds, &reply)))
            km_fds_drop(&fds);
        if (km_socket_send(socket, (km_slice){(const char *)&reply, sizeof reply}, &fds) < 0)
            return errno == EPIPE || errno == ECONNRESET ? EXIT_SUCCESS : EXIT_FAILURE;
    }
}
