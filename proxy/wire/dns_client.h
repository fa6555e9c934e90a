/* Asks upstream DNS servers, with c-ares on the worker's loop. */
#pragma once

#include "proxy/wire/host_files.h"
#include "proxy/wire/loop.h"

typedef struct km_dns_client km_dns_client;

typedef struct {
    km_addresses addresses;
    uint32_t ttl_seconds;
    const char *failure; /* static text; NULL if there are addresses */
} km_dns_result;

/* Embedded in the asker, which must stay until it is called. That may be before km_dns_ask returns. */
typedef struct km_dns_question km_dns_question;
struct km_dns_question {
    void (*on_result)(km_dns_question *question, const km_dns_result *result);
    bool wants_v6;
};

KM_RESULT km_dns_client_new(km_loop *loop, const km_resolver_settings *settings, km_dns_client **out,
                            km_error *err);
/* Fails the open questions before it returns. */
void km_dns_client_free(km_dns_client *client);
void km_dns_ask(km_dns_client *client, const km_host *host, km_dns_question *question);
