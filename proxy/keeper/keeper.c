#include "proxy/keeper/keeper.h"

#include <errno.h>
#include <ifaddrs.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/control/socket.h"
#include "base/file.h"
#include "base/home.h"
#include "base/memory.h"
#include "ca/folder.h"
#include "proxy/keeper/home_seed.h"
#include "proxy/keeper/log_file.h"
#include "proxy/keeper/shown.h"
#include "proxy/keeper/sources.h"
#include "proxy/keeper/token_file.h"

#define MAX_KEY_FILE_BYTES KM_KIB(16)

/* A NULL path gives an empty file. */
static KM_RESULT attach_file(const char *path, const char *what, size_t max_bytes, km_call *call,
                             km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer bytes = {.is_sensitive = true};
    if (path != NULL)
        KM_TRY(km_file_read(path, what, max_bytes, &bytes, err));
    return km_call_attach(call, km_buffer_slice(&bytes), err);
}

static bool is_missing(const char *path) {
    return access(path, F_OK) < 0 && errno == ENOENT;
}

static KM_RESULT attach_file_if_any(const char *path, km_call *call, km_error *err) {
    return attach_file(is_missing(path) ? NULL : path, "the file", KM_KEEPER_MAX_BYTES, call, err);
}

static KM_RESULT answer_line(km_call *call, km_error *err) {
    km_keeper_lines *lines = call->lines;
    int pair[2];
    if (lines->count == KM_COUNT(lines->items))
        return km_fail(err, KM_E_CONTROL, "the keeper has no more lines");
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return km_fail_errno(err, "cannot make a socket pair");
    lines->items[lines->count++] = (struct pollfd){.fd = pair[0], .events = POLLIN};
    call->fds.items[call->fds.count++] = pair[1];
    return KM_OK;
}

static KM_RESULT answer_log(km_call *call, km_error *err) {
    KM_TRY(km_log_file_open(call->config, &call->fds.items[0], err));
    call->fds.count = 1;
    return KM_OK;
}

static KM_RESULT answer_log_key(km_call *call, km_error *err) {
    const char *path = call->config->policy->audit.sign_path;
    if (path == NULL)
        return km_fail(err, KM_E_CONTROL, "the policy has no key for the log");
    KM_AUTO(km_buffer_drop) km_buffer pem = {.is_sensitive = true};
    KM_TRY(km_file_read_regular(path, "the key of audit.sign", MAX_KEY_FILE_BYTES, &pem, err));
    return km_call_attach(call, km_buffer_slice(&pem), err);
}

static KM_RESULT answer_roots(km_call *call, km_error *err) {
    const km_keeper_config *config = call->config;
    KM_TRY(attach_file(config->roots_path, "the trusted roots", KM_KEEPER_MAX_BYTES, call, err));
    return attach_file(config->policy->upstream.ca_path, "upstream.ca", KM_KEEPER_MAX_BYTES, call, err);
}

static KM_RESULT answer_ca(km_call *call, km_error *err) {
    const char *folder = call->config->policy->ca_folder;
    if (folder == NULL)
        return km_fail(err, KM_E_CONTROL, "the policy has no lasting CA");
    KM_AUTO(km_ca_files_drop) km_ca_files files = {0};
    KM_TRY(km_ca_folder_read(folder, &files, err));
    KM_TRY(km_call_attach(call, km_buffer_slice(&files.certificate), err));
    return km_call_attach(call, km_buffer_slice(&files.key), err);
}

static KM_RESULT answer_judge_ca(km_call *call, km_error *err) {
    return attach_file(call->config->policy->judge.ca_path, "judge.ca", KM_KEEPER_MAX_BYTES, call, err);
}

/* A server can't see its callers' homes, so its proxy derives each one's seed from this. */
static KM_RESULT answer_home_seed(km_call *call, km_error *err) {
    const km_keeper_config *config = call->config;
    if (!config->is_shared && (config->task == NULL || config->task->files.home == NULL))
        return km_fail(err, KM_E_CONTROL, "this task has no lasting home");
    KM_AUTO(km_free_drop) char *user_home = km_home_find();
    KM_AUTO(km_free_drop)
    char *home = km_home_expand(user_home, config->is_shared ? "/" : config->task->files.home);
    km_seed seed;
    KM_TRY(km_home_seed(config->state_folder, home, &seed, err));
    return km_call_attach(call, (km_slice){(const char *)seed.bytes, sizeof seed.bytes}, err);
}

static KM_RESULT attach_own_addresses(km_call *call, km_error *err) {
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
    return km_call_attach(call, km_buffer_slice(&addresses), err);
}

static KM_RESULT answer_machine(km_call *call, km_error *err) {
    KM_TRY(attach_file_if_any("/etc/resolv.conf", call, err));
    KM_TRY(attach_file_if_any("/etc/hosts", call, err));
    return attach_own_addresses(call, err);
}

static km_answer_fn *const answers[KM_ASK_COUNT] = {
    [KM_ASK_LINE] = answer_line,
    [KM_ASK_LOG] = answer_log,
    [KM_ASK_LOG_KEY] = answer_log_key,
    [KM_ASK_ROOTS] = answer_roots,
    [KM_ASK_CA] = answer_ca,
    [KM_ASK_JUDGE_CA] = answer_judge_ca,
    [KM_ASK_MACHINE] = answer_machine,
    [KM_ASK_SECRET] = km_answer_source,
    [KM_ASK_REFRESH_TOKEN] = km_answer_source,
    [KM_ASK_PROXY_AUTH] = km_answer_source,
    [KM_ASK_JUDGE_AUTH] = km_answer_source,
    [KM_ASK_TOKEN_LOCK] = km_answer_token_lock,
    [KM_ASK_HOME_SEED] = answer_home_seed,
    [KM_ASK_SHOWN_FILES] = km_answer_shown_files,
};

/* False once the line is of no more use. */
static bool answer_request(km_call *call, bool *has_failed) {
    ssize_t got = TEMP_FAILURE_RETRY(recv(call->socket, &call->request, sizeof call->request, MSG_TRUNC));
    if (got != (ssize_t)sizeof call->request || call->request.ask >= KM_ASK_COUNT) {
        *has_failed |= got > 0 || (got < 0 && errno != ECONNRESET);
        return false;
    }
    km_error err;
    km_status status = answers[call->request.ask](call, &err);
    if (call->is_left_to_child || km_call_reply(call, status, &err))
        return true;
    *has_failed |= errno != EPIPE && errno != ECONNRESET;
    return false;
}

int km_keeper_serve(int socket, const km_keeper_config *config) {
    signal(SIGCHLD, SIG_IGN); /* its children answer for themselves, so nothing waits for them */
    km_keeper_lines lines = {.items = {{.fd = socket, .events = POLLIN}}, .count = 1};
    bool has_failed = false;
    while (lines.count > 0 && !has_failed) {
        has_failed = TEMP_FAILURE_RETRY(poll(lines.items, lines.count, -1)) < 0;
        for (size_t i = lines.count; i-- > 0 && !has_failed;) {
            km_call call = {.config = config, .socket = lines.items[i].fd, .lines = &lines};
            if (lines.items[i].revents == 0 || answer_request(&call, &has_failed))
                continue;
            close(call.socket);
            lines.items[i] = lines.items[--lines.count];
        }
    }
    return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
