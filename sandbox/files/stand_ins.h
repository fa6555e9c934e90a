/* The made-up files in a sandbox's /etc: its accounts, its resolver and its trust in the run's CA. */
#pragma once

#include "sandbox/identity.h"
#include "sandbox/plan.h"

#define KM_HOSTNAME "keymoat"
#define KM_CERTS_FOLDER "/etc/ssl/certs"
#define KM_BUNDLE_NAME "ca-certificates.crt"
#define KM_CA_NAME "keymoat-ca.pem"
#define KM_KEYSTORE_NAME "java/cacerts"
#define KM_GIT_CONFIG_NAME "gitconfig"

/* Call it in the new root, while the only mounts from the host are read-only ones. `bundle` has the
 * run's CA and the roots. */
KM_RESULT km_stand_ins_place(const km_plan *plan, const km_identity *identity, km_slice bundle,
                             km_error *err);
