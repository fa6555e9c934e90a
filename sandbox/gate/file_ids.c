#include "sandbox/gate/file_ids.h"

#include <grp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <unistd.h>

KM_RESULT km_file_ids_prepare(const km_identity *identity, km_error *err) {
    if (identity->is_root && setgroups(0, NULL) < 0)
        return km_fail_errno(err, "cannot leave root's groups");
    return KM_OK;
}

km_file_ids km_file_ids_assume(const km_identity *identity) {
    km_file_ids ids = {.are_changed = identity->is_root};
    if (ids.are_changed) {
        prctl(PR_GET_PDEATHSIG, &ids.death_signal, 0, 0, 0);
        setfsgid(identity->host_gid);
        setfsuid(identity->host_uid);
    }
    return ids;
}

/* A change of ids forgets the signal with which a harness has tied keymoat's life to its own. */
void km_file_ids_restore(km_file_ids *ids) {
    if (!ids->are_changed)
        return;
    setfsuid(geteuid());
    setfsgid(getegid());
    prctl(PR_SET_PDEATHSIG, ids->death_signal, 0, 0, 0);
}
