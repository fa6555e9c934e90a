#include "sandbox/identity.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/privilege.h"

#define MADE_UP_NAME "sandbox"

/* What root's command is inside. Not 0, which would regain capabilities at each exec. */
enum { MADE_UP_ID = 1000 };

KM_RESULT km_identity_choose(km_identity *identity, km_error *err) {
    identity->uid = identity->host_uid = geteuid();
    identity->gid = identity->host_gid = getegid();
    identity->is_root = identity->host_uid == 0;

    const struct passwd *account = getpwuid(identity->host_uid);
    identity->account = account != NULL ? km_strdup(account->pw_name) : km_format("%u", identity->host_uid);
    identity->account_home = account != NULL ? km_strdup(account->pw_dir) : NULL;
    bool keeps_name = account != NULL && !identity->is_root && strpbrk(account->pw_name, ":\n") == NULL;
    identity->name = km_strdup(keeps_name ? identity->account : MADE_UP_NAME);
    if (!identity->is_root)
        return KM_OK;

    KM_TRY(km_spare_id(KM_ROLE_SANDBOX, &identity->host_uid, err));
    identity->host_gid = identity->host_uid;
    identity->uid = identity->gid = MADE_UP_ID;
    return KM_OK;
}

void km_identity_drop(km_identity *identity) {
    free(identity->name);
    free(identity->account);
    free(identity->account_home);
    *identity = (km_identity){0};
}
