#include "cli/demo/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static KM_RESULT create(const char *name, km_slice content, km_error *err) {
    KM_AUTO(km_fd_drop) int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 ? km_fd_write(fd, name, content, err)
                   : km_fail_errno(err, "cannot make the demo's %s", name);
}

KM_RESULT km_demo_folder_make(km_slice policy, km_slice ca_pem, char **folder, km_error *err) {
    /* Not /tmp: that is often a tmpfs, which Linux 6.1 can't idmap for a sandbox that root starts. */
    const char *parent = getenv("TMPDIR");
    KM_AUTO(km_free_drop)
    char *path =
        km_path_join(parent != NULL && parent[0] == '/' ? parent : "/var/tmp", "keymoat-demo-XXXXXX");
    if (mkdtemp(path) == NULL)
        return km_fail_errno(err, "cannot make a folder like %s (set TMPDIR to another place)", path);
    *folder = km_strdup(path);
    if (chdir(path) < 0 || mkdir(KM_DEMO_PROJECT, 0700) < 0)
        return km_fail_errno(err, "cannot use the folder %s", path);
    KM_TRY(create(KM_DEMO_POLICY, policy, err));
    KM_TRY(create(KM_DEMO_CA, ca_pem, err));
    return chdir(KM_DEMO_PROJECT) == 0 ? KM_OK : km_fail_errno(err, "cannot use the folder %s", path);
}

void km_demo_folder_remove(char **folder) {
    static const char *const names[] = {KM_DEMO_POLICY, KM_DEMO_CA, KM_DEMO_LOG, KM_DEMO_PROJECT, ""};
    for (size_t i = 0; *folder != NULL && i < KM_COUNT(names); i++) {
        KM_AUTO(km_free_drop) char *path = km_path_join(*folder, names[i]);
        remove(path);
    }
    free(*folder);
    *folder = NULL;
}
