/* What one worker has of one reading of the policy. A run keeps the edition that it began with. */
#pragma once

#include <openssl/sha.h>
#include <openssl/types.h>

#include "audit/signature.h"
#include "proxy/accounts.h"
#include "proxy/gateway/token.h"
#include "proxy/machine.h"

/* What the proxy is told beside the policy, by a process that can look at files. */
typedef struct {
    const km_policy *policy;
    char *roots_path; /* for messages: the keeper reads it */
    /* Paths that no sandbox may read or change, and paths that none may change. */
    km_strings hide, protect;
    km_accounts *accounts;
} km_briefing;

void km_briefing_drop(km_briefing *briefing);

typedef struct {
    size_t references;
    const km_policy *policy;
    km_strings hide, protect;
    km_accounts *accounts;
    X509_STORE *roots;
    km_buffer roots_pem;       /* what they were read from */
    km_lasting_ca *lasting_ca; /* these two are NULL unless the policy has `ca` */
    km_token_keys *token_keys;
    km_log_key log_key; /* of `audit.sign` */
    X509_STORE *judge_roots;
    unsigned char judge_roots_digest[SHA256_DIGEST_LENGTH]; /* of their file */

    int keeper_socket;
    km_keeper_client *keeper; /* these two once it is installed */
    km_machine machine;
} km_edition;

/* On any thread; it waits for the keeper. Takes over the socket, also on failure. */
KM_RESULT km_edition_load(const km_briefing *briefing, int keeper_socket, km_edition **out, km_error *err);
/* From here on only the loop's thread may touch it. */
KM_RESULT km_edition_install(km_edition *edition, km_loop *loop, km_error *err);
km_edition *km_edition_retain(km_edition *edition);
/* Also for NULL. Its keeper ends once no worker has it. */
void km_edition_release(km_edition *edition);
