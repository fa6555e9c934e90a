#include "proxy/keeper/home_seed.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/keeper/folders.h"

#define FILE_NAME "homes.seed"

static void seed_drop(km_seed *seed) {
    explicit_bzero(seed, sizeof *seed);
}

static void unlink_drop(char **path) {
    unlink(*path);
    free(*path);
}

/* The file gets its name only once it is whole, and of launches that race the first one's stays. */
static KM_RESULT create_root(const char *path, km_error *err) {
    KM_AUTO(seed_drop) km_seed root = {0};
    if (RAND_priv_bytes(root.bytes, sizeof root.bytes) != 1)
        return km_fail(err, KM_E_SYSTEM, "OpenSSL has no random numbers");
    KM_TRY(km_folders_make_above(path, "a lasting home's seed (or set XDG_STATE_HOME)", err));
    KM_AUTO(unlink_drop) char *draft = km_format("%s.XXXXXX", path);
    KM_AUTO(km_fd_drop) int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return km_fail_errno(err, "cannot make %s", path);
    KM_TRY(km_fd_write(fd, path, (km_slice){(const char *)root.bytes, sizeof root.bytes}, err));
    if (fsync(fd) < 0 || (link(draft, path) < 0 && errno != EEXIST))
        return km_fail_errno(err, "cannot make %s", path);
    return KM_OK;
}

static KM_RESULT load_root(const char *path, km_seed *root, km_error *err) {
    struct stat status;
    if (lstat(path, &status) < 0 && errno == ENOENT)
        KM_TRY(create_root(path, err));
    KM_AUTO(km_fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return km_fail_errno(err, "cannot open %s", path);
    if (!S_ISREG(status.st_mode) || status.st_size != sizeof *root ||
        read(fd, root->bytes, sizeof *root) != sizeof *root)
        return km_fail(err, KM_E_SYSTEM, "%s is damaged; remove it, and each lasting home gets new fakes",
                       path);
    return KM_OK;
}

/* Adds the names in `rest` as making them would: none of them is a symlink. */
static void add_missing_names(km_slice rest, km_buffer *path) {
    while (rest.len > 0) {
        km_slice name = km_slice_cut(&rest, '/');
        if (name.len > 0 && !km_slice_eq(name, KM_SLICE(".")))
            km_buffer_format(path, "%s%.*s", km_buffer_len(path) > 1 ? "/" : "", KM_SLICE_ARGS(name));
    }
}

/* The same for every spelling of the home, and before and after the launcher makes it. */
static KM_RESULT find_real_path(const char *home, km_buffer *out, km_error *err) {
    KM_AUTO(km_free_drop) char *whole = km_path_join(".", home);
    KM_AUTO(km_free_drop) char *copy = km_strdup(whole);
    KM_AUTO(km_free_drop) char *real = NULL;
    char *existing = copy;
    while ((real = realpath(existing, NULL)) == NULL) {
        if (errno != ENOENT || strlen(existing) == 1)
            return km_fail_errno(err, "cannot find the lasting home %s", home);
        existing = dirname(existing);
    }
    km_buffer_add_text(out, real);
    add_missing_names(km_slice_of(whole + strlen(existing)), out);
    return KM_OK;
}

KM_RESULT km_home_seed(const char *state_folder, const char *home, km_seed *out, km_error *err) {
    if (state_folder == NULL)
        return km_fail(err, KM_E_USAGE,
                       "there is no folder to keep their seed in; set HOME or XDG_STATE_HOME");
    KM_AUTO(km_buffer_drop) km_buffer real = {0};
    KM_TRY(find_real_path(home, &real, err));
    KM_AUTO(km_free_drop) char *path = km_path_join(state_folder, FILE_NAME);
    KM_AUTO(seed_drop) km_seed root = {0};
    KM_TRY(load_root(path, &root, err));
    km_slice name = km_buffer_slice(&real);
    km_must(HMAC(EVP_sha256(), root.bytes, sizeof root.bytes, (const unsigned char *)name.ptr, name.len,
                 out->bytes, NULL));
    return KM_OK;
}
