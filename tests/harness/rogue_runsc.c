/* Stands in for a runsc that has been taken over. In the folder PROJECT it tries what root of a user
 * namespace can do, and prints the name of each attempt that succeeds. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#ifndef PROJECT
#define PROJECT "/project"
#endif

static void tell(const char *attempt, bool has_succeeded) {
    if (has_succeeded)
        puts(attempt);
}

int main(void) {
    if (chdir("/view" PROJECT) < 0 && chdir(PROJECT) < 0)
        return 1;
    struct vfs_cap_data capabilities = {.magic_etc = VFS_CAP_REVISION_2, .data = {{.permitted = 1}}};
    tell("root", geteuid() == 0);
    tell("no-variables", environ[0] == NULL);
    tell("create", close(creat("program", 0755)) == 0);
    tell("setuid", chmod("program", 04755) == 0);
    tell("setgid", close(creat("other", 02755)) == 0);
    tell("capability", setxattr("program", "security.capability", &capabilities, XATTR_CAPS_SZ_2, 0) == 0);
    tell("unlock", mount(NULL, "locked", NULL, MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV, NULL) == 0);
    tell("uncover", umount2("hidden", MNT_DETACH) == 0);
    tell("deputy-memory", open("/proc/2/mem", O_RDONLY) >= 0 || errno != EACCES);
    tell("deputy-descriptors", open("/proc/2/fd/0", O_PATH) >= 0 || errno != EACCES);
    return 0;
}
