#include "sandbox/files/stand_ins.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/browsers.h"
#include "sandbox/files/graft.h"
#include "sandbox/files/mount.h"
#include "sandbox/files/view.h"

#define OWN_CERTS KM_OWN_FOLDER "/certs"

enum { NOBODY = 65534 };

static const struct {
    const char *name, *content;
} fixed_files[] = {
    {"hostname", KM_HOSTNAME "\n"},
    {"hosts", "127.0.0.1 localhost " KM_HOSTNAME "\n::1 localhost ip6-localhost ip6-loopback\n"},
    {"resolv.conf", "nameserver 127.0.0.1\n"},
    {"nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\nnetworks: files\n"
                      "protocols: files\nservices: files\n"},
};

/* Where other distributions keep their bundle. */
static const char *const other_bundles[] = {"/etc/ssl/cert.pem",
                                            "/etc/ssl/ca-bundle.pem",
                                            "/etc/pki/tls/cert.pem",
                                            "/etc/pki/tls/cacert.pem",
                                            "/etc/pki/tls/certs/ca-bundle.crt",
                                            "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                            "/etc/ca-certificates/extracted/tls-ca-bundle.pem"};

static KM_RESULT place_in_etc(const char *name, const char *content, km_error *err) {
    KM_AUTO(km_free_drop) char *source = km_path_join(KM_OWN_FOLDER, name);
    KM_AUTO(km_free_drop) char *path = km_path_join("/etc", name);
    KM_TRY(km_graft_write(KM_OWN_FOLDER, name, km_slice_of(content), err));
    KM_TRY(km_graft_make_room(path, false, err));
    return km_mount_bind(source, path, KM_MOUNT_READ_ONLY, err);
}

/* Files of ids that the sandbox has no mapping for appear to be nobody's. */
static KM_RESULT place_accounts(const km_identity *identity, const char *home, km_error *err) {
    KM_AUTO(km_free_drop)
    char *users = km_format("%s:x:%u:%u::%s:/bin/sh\nroot:x:0:0::/root:/bin/sh\n%s", identity->name,
                            identity->uid, identity->gid, strpbrk(home, ":\n") == NULL ? home : "/",
                            identity->uid != NOBODY ? "nobody:x:65534:65534::/:/bin/false\n" : "");
    KM_AUTO(km_free_drop)
    char *groups = km_format("%s:x:%u:\nroot:x:0:\n%s", identity->name, identity->gid,
                             identity->gid != NOBODY ? "nogroup:x:65534:\n" : "");
    KM_TRY(place_in_etc("passwd", users, err));
    return place_in_etc("group", groups, err);
}

static KM_RESULT write_certs(const km_plan *plan, km_slice bundle, km_error *err) {
    km_slice ca = km_buffer_slice(&plan->ca_pem);
    KM_TRY(km_graft_write(OWN_CERTS, KM_BUNDLE_NAME, bundle, err));
    KM_TRY(km_graft_write(OWN_CERTS, KM_CA_NAME, ca, err));
    KM_TRY(km_graft_write(OWN_CERTS, plan->ca_hashed_name, ca, err));
    KM_TRY(km_graft_write(OWN_CERTS, KM_KEYSTORE_NAME, km_buffer_slice(&plan->java_keystore), err));
    if (symlink(KM_BUNDLE_NAME, OWN_CERTS "/ca-bundle.crt") < 0)
        return km_fail_errno(err, "cannot link to the CA bundle");
    return KM_OK;
}

static KM_RESULT place_certs(km_error *err) {
    KM_TRY(km_graft_make_room("/etc/ssl", true, err));
    KM_TRY(km_graft_make_room(KM_CERTS_FOLDER, true, err));
    KM_TRY(km_mount_bind(OWN_CERTS, KM_CERTS_FOLDER, KM_MOUNT_READ_ONLY, err));
    for (size_t i = 0; i < KM_COUNT(other_bundles); i++) {
        /* One that is missing, or lies behind a symlink to another of these places, needs no cover. */
        KM_AUTO(km_fd_drop) int bundle = km_path_open_exactly(other_bundles[i]);
        if (bundle >= 0)
            KM_TRY(km_mount_bind(OWN_CERTS "/" KM_BUNDLE_NAME, other_bundles[i], KM_MOUNT_READ_ONLY, err));
    }
    return KM_OK;
}

KM_RESULT km_stand_ins_place(const km_plan *plan, const km_identity *identity, km_slice bundle,
                             km_error *err) {
    for (size_t i = 0; i < KM_COUNT(fixed_files); i++)
        KM_TRY(place_in_etc(fixed_files[i].name, fixed_files[i].content, err));
    KM_TRY(place_accounts(identity, plan->home, err));
    KM_TRY(write_certs(plan, bundle, err));
    KM_TRY(place_certs(err));
    KM_TRY(km_browsers_trust(km_buffer_slice(&plan->ca_pem), err));
    return km_mount_make_read_only("/etc", AT_RECURSIVE, err);
}
