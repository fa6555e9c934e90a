#include "proxy/keeper/folders.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/slice.h"

KM_RESULT km_folders_make_above(const char *path, const char *purpose, km_error *err) {
    for (const char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        KM_AUTO(km_free_drop) char *folder = km_slice_dup((km_slice){path, (size_t)(slash - path)});
        if (access(folder, F_OK) < 0 && mkdir(folder, 0700) < 0 && errno != EEXIST)
            return km_fail_errno(err, "cannot make the folder %s for %s", folder, purpose);
    }
    return KM_OK;
}
