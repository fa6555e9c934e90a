#include "cli/run_sockets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/home.h"
#include "base/memory.h"
#include "cli/places.h"
#include "proxy/keeper/folders.h"

#define RUNTIME_NAME "keymoat-runs"
#define READY ".sock"
#define UNREADY ".new"

enum { PRIVATE_MODE = 0700, ABANDONED_AFTER_S = 3600 };

static char *runtime_folder(void) {
    const char *base = getenv("XDG_RUNTIME_DIR");
    return base != NULL && base[0] == '/' ? km_path_join(base, RUNTIME_NAME) : NULL;
}

/* Where a login session has it, for commands from cron or sudo, which lack the variable. */
static char *usual_runtime_folder(void) {
    return km_format("/run/user/%u/" RUNTIME_NAME, geteuid());
}

static char *state_folder(void) {
    KM_AUTO(km_free_drop) char *state = km_place_state_folder();
    return state != NULL ? km_path_join(state, "runs") : NULL;
}

/* After `sudo -E` the variables name another user's folders, where one of root's would be in their way. */
static bool lies_with_another_user(const char *path) {
    KM_AUTO(km_free_drop) char *above = km_strdup(path);
    struct stat status;
    for (char *slash = strrchr(above, '/'); slash != above; slash = strrchr(above, '/')) {
        *slash = '\0';
        if (stat(above, &status) == 0)
            return status.st_uid != geteuid() && status.st_uid != 0 && (status.st_mode & S_IWOTH) == 0;
    }
    return false;
}

/* An account whose home is /nonexistent is meant to have none. */
static bool lies_in_missing_home(const char *path) {
    KM_AUTO(km_free_drop) char *home = km_home_find();
    return home != NULL && km_slice_starts(km_slice_of(path), km_slice_of(home)) && access(home, F_OK) < 0;
}

static KM_RESULT make_folder(const char *path, bool makes_parents, km_error *err) {
    if (access(path, F_OK) == 0)
        return KM_OK;
    if (lies_with_another_user(path))
        return km_fail(err, KM_E_SYSTEM, "%s would be in another user's folder", path);
    if (makes_parents && lies_in_missing_home(path))
        return km_fail(err, KM_E_SYSTEM, "%s would be in a HOME that doesn't exist", path);
    if (makes_parents)
        KM_TRY(km_folders_make_above(path, "control sockets", err));
    return mkdir(path, PRIVATE_MODE) == 0 || errno == EEXIST ? KM_OK
                                                             : km_fail_errno(err, "cannot make %s", path);
}

static KM_RESULT open_private(const char *path, int *out, km_error *err) {
    KM_AUTO(km_fd_drop) int folder = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || fstat(folder, &status) < 0)
        return km_fail_errno(err, "cannot open %s", path);
    if (!S_ISDIR(status.st_mode))
        return km_fail(err, KM_E_SYSTEM, "%s is a symbolic link or a file", path);
    if (status.st_uid != geteuid() || (status.st_mode & ACCESSPERMS) != PRIVATE_MODE)
        return km_fail(err, KM_E_SYSTEM, "%s must be your own, with mode 0700", path);
    *out = km_fd_take(&folder);
    return KM_OK;
}

/* Machines may share a home, and to each the others' sockets look dead. So a name ends in its machine's. */
static char *name_ending(void) {
    struct utsname machine = {0};
    uname(&machine);
    return km_format("@%.*s" READY, (int)strcspn(machine.nodename, "/"), machine.nodename);
}

/* The socket gets its name only once it listens, so one that refuses a connection is stale for certain. It is
 * bound through the folder's descriptor, as the path may be too long for an address. */
static KM_RESULT bind_in(const char *folder_path, bool makes_parents, int *listener, char **path,
                         km_error *err) {
    KM_AUTO(km_fd_drop) int folder = -1;
    KM_TRY(make_folder(folder_path, makes_parents, err));
    KM_TRY(open_private(folder_path, &folder, err));
    uint64_t number = 0;
    if (getrandom(&number, sizeof number, 0) != sizeof number)
        return km_fail_errno(err, "cannot draw a name for a socket");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%016" PRIx64 UNREADY, folder,
             number);
    KM_AUTO(km_fd_drop) int bound = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (bound < 0 || bind(bound, (const struct sockaddr *)&address, sizeof address) < 0)
        return km_fail_errno(err, "cannot make a socket in %s", folder_path);
    KM_AUTO(km_free_drop) char *ending = name_ending();
    KM_AUTO(km_free_drop) char *name = km_format("%016" PRIx64 "%s", number, ending);
    if (listen(bound, SOMAXCONN) < 0 || renameat(AT_FDCWD, address.sun_path, folder, name) < 0) {
        km_status status = km_fail_errno(err, "cannot listen in %s", folder_path);
        unlink(address.sun_path);
        return status;
    }
    *listener = km_fd_take(&bound);
    *path = km_path_join(folder_path, name);
    return KM_OK;
}

KM_RESULT km_run_socket_bind(int *listener, char **path, km_error *err) {
    KM_AUTO(km_free_drop) char *runtime = runtime_folder();
    KM_AUTO(km_free_drop) char *state = state_folder();
    km_error first = {.reason = "XDG_RUNTIME_DIR is not set"};
    km_error second = {.reason = "there is no HOME"};
    if ((runtime != NULL && !km_failed(bind_in(runtime, false, listener, path, &first))) ||
        (state != NULL && !km_failed(bind_in(state, true, listener, path, &second))))
        return KM_OK;
    return km_fail(err, KM_E_SYSTEM, "%s, and %s", first.reason, second.reason);
}

static void add_once(km_strings *list, char *path) {
    if (path != NULL && !km_strings_has(list, path))
        km_strings_adopt(list, path);
    else
        free(path);
}

static km_strings runtime_folders(void) {
    km_strings folders = {0};
    add_once(&folders, runtime_folder());
    add_once(&folders, usual_runtime_folder());
    return folders;
}

/* Only what exists can be covered, and a later run may use a folder that this one doesn't. */
void km_run_sockets_hide(km_strings *hide) {
    KM_AUTO(km_strings_drop) km_strings folders = runtime_folders();
    km_error unused;
    for (size_t i = 0; i < folders.count; i++)
        if (!km_failed(make_folder(folders.items[i], false, &unused)))
            add_once(hide, km_strdup(folders.items[i]));
}

/* Its launcher was killed in the moment between binding and renaming. */
static void clear_if_abandoned(int folder, const char *name) {
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISSOCK(status.st_mode) &&
        time(NULL) - status.st_mtime > ABANDONED_AFTER_S)
        unlinkat(folder, name, 0);
}

static void list_folder(int folder, const char *path, km_strings *paths) {
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (km_slice_ends(km_slice_of(name), KM_SLICE(READY)))
            km_strings_adopt(paths, km_path_join(path, name));
        else if (km_slice_ends(km_slice_of(name), KM_SLICE(UNREADY)))
            clear_if_abandoned(folder, name);
        free(entries[i]);
    }
    free(entries);
}

void km_run_sockets_list(km_strings *paths) {
    KM_AUTO(km_strings_drop) km_strings folders = runtime_folders();
    add_once(&folders, state_folder());
    struct stat last = {0}; /* the first two may be one folder under two names */
    for (size_t i = 0; i < folders.count; i++) {
        KM_AUTO(km_fd_drop) int folder = -1;
        struct stat status;
        km_error unused;
        if (km_failed(open_private(folders.items[i], &folder, &unused)) || fstat(folder, &status) < 0 ||
            km_is_same_file(&status, &last))
            continue;
        last = status;
        list_folder(folder, folders.items[i], paths);
    }
}

void km_run_socket_clear(const char *path) {
    KM_AUTO(km_free_drop) char *ending = name_ending();
    if (km_slice_ends(km_slice_of(path), km_slice_of(ending)))
        unlink(path);
}
