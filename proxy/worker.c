#include "proxy/worker.h"

#include <openssl/x509.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "ca/roots.h"

/* For the loop, the control socket, the sandbox's listeners, the resolver and the keeper's answers. */
enum { RESERVED_DESCRIPTORS = 48, MIN_DESCRIPTORS = 128 };

static KM_RESULT open_log(km_worker *worker, int keeper_socket, km_error *err) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = {0};
    KM_TRY(km_keeper_ask_now(keeper_socket, KM_ASK_LOG, &answer, err));
    worker->log_fd = km_fd_take(&answer.fds.items[0]);
    km_journal_open(&worker->journal, &worker->loop, worker->log_fd);
    return KM_OK;
}

static KM_RESULT load_roots(km_worker *worker, int keeper_socket, km_error *err) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = {0};
    KM_AUTO(km_buffer_drop) km_buffer extra = {0};
    KM_TRY(km_keeper_ask_now(keeper_socket, KM_ASK_ROOTS, &answer, err));
    KM_TRY(km_keeper_answer_read(&answer, 0, &worker->roots_pem, err));
    KM_TRY(km_keeper_answer_read(&answer, 1, &extra, err));
    if (worker->config->roots_path != NULL)
        KM_TRY(km_roots_add_lazily(worker->roots, km_buffer_slice(&worker->roots_pem),
                                   worker->config->roots_path, err));
    km_buffer_add_byte(&worker->roots_pem, '\n');
    km_buffer_add(&worker->roots_pem, km_buffer_slice(&extra));
    const char *extra_path = worker->config->policy->upstream.ca_path;
    return extra_path != NULL ? km_roots_add(worker->roots, km_buffer_slice(&extra), extra_path, err) : KM_OK;
}

static KM_RESULT equip(km_worker *worker, int keeper_socket, km_error *err) {
    KM_TRY(load_roots(worker, keeper_socket, err));
    KM_TRY(open_log(worker, keeper_socket, err));
    KM_TRY(km_keeper_client_new(&worker->loop, keeper_socket, &worker->keeper, err));
    worker->machine = (km_machine){.loop = &worker->loop, .keeper = worker->keeper};
    return KM_OK;
}

KM_RESULT km_worker_new(const km_proxy_config *config, int keeper_socket, size_t descriptors, km_worker **out,
                        km_error *err) {
    if (descriptors < MIN_DESCRIPTORS)
        return km_fail(err, KM_E_SYSTEM, "the proxy needs %d descriptors or more; raise 'ulimit -n'",
                       MIN_DESCRIPTORS);
    km_worker *worker = KM_NEW(km_worker);
    km_status status = km_loop_open(&worker->loop, err);
    if (km_failed(status)) {
        free(worker);
        return status;
    }
    worker->config = config;
    worker->sockets_per_run = descriptors - RESERVED_DESCRIPTORS;
    worker->roots = km_roots_new();
    worker->log_fd = -1;
    status = equip(worker, keeper_socket, err);
    if (km_failed(status))
        km_worker_free(worker);
    else
        *out = worker;
    return status;
}

bool km_worker_free(km_worker *worker) {
    km_machine_drop(&worker->machine);
    km_keeper_client_free(worker->keeper);
    bool was_empty = km_loop_close(&worker->loop);
    if (worker->log_fd >= 0)
        km_journal_close(&worker->journal);
    km_fd_drop(&worker->log_fd);
    X509_STORE_free(worker->roots);
    km_buffer_drop(&worker->roots_pem);
    free(worker);
    return was_empty;
}
