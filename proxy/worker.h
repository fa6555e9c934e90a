/* One event loop and what the runs on it share. Only its own thread touches any of it. */
#pragma once

#include <openssl/types.h>

#include "proxy/journal.h"
#include "proxy/machine.h"
#include "proxy/proxy.h"

typedef struct {
    const km_proxy_config *config;
    size_t sockets_per_run;
    X509_STORE *roots;
    km_buffer roots_pem; /* what they were read from */
    int log_fd;
    km_journal journal;
    km_keeper_client *keeper;
    km_machine machine;
    km_loop loop;
} km_worker;

KM_RESULT km_worker_new(const km_proxy_config *config, int keeper_socket, size_t descriptors, km_worker **out,
                        km_error *err);
/* False if something on the loop was never closed. */
bool km_worker_free(km_worker *worker);
