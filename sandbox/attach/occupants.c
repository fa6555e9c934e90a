#include "sandbox/attach/occupants.h"

#include <dirent.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* These keep `start` within the size of a control message, even in hex. */
#define MAX_COMMAND_BYTES KM_KIB(512)
#define MAX_ENVIRONMENT_BYTES KM_MIB(2)
enum { MAX_VARIABLES = 8192 };

typedef struct {
    uint64_t network; /* the target's cookie */
    size_t environment_bytes;
    km_occupants *found;
} survey;

static void folder_drop(DIR **folder) {
    if (*folder != NULL)
        closedir(*folder);
}

/* The next entry that is a number, or -1. */
static int next_number(DIR *folder) {
    uint64_t number = 0;
    for (const struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;)
        if (km_slice_number(km_slice_of(entry->d_name), INT_MAX, &number))
            return (int)number;
    return -1;
}

/* What can't be read is empty, and what is too long is cut. */
static km_slice read_from_proc(pid_t pid, const char *name, size_t max_bytes, km_buffer *text) {
    KM_AUTO(km_free_drop) char *path = km_format("/proc/%d/%s", pid, name);
    km_error unused;
    bool is_whole = !km_failed(km_file_read(path, name, max_bytes, text, &unused));
    return is_whole ? km_buffer_slice(text) : km_slice_take(km_buffer_slice(text), max_bytes);
}

void km_occupants_read_command(const km_target *target, km_occupants *out) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    if (target->pid == 0)
        return;
    for (km_slice rest = read_from_proc(target->pid, "cmdline", MAX_COMMAND_BYTES, &text); rest.len > 0;)
        km_strings_add(&out->argv, km_slice_cut(&rest, '\0'));
}

static void read_environment(survey *self, pid_t pid) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_strings *all = &self->found->environment;
    km_slice rest = read_from_proc(pid, "environ", MAX_ENVIRONMENT_BYTES - self->environment_bytes, &text);
    while (rest.len > 0 && all->count < MAX_VARIABLES) {
        KM_AUTO(km_free_drop) char *variable = km_slice_dup(km_slice_cut(&rest, '\0'));
        if (km_strings_has(all, variable))
            continue;
        km_strings_add(all, km_slice_of(variable));
        self->environment_bytes += strlen(variable);
    }
}

static void read_powers(survey *self, pid_t pid) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, pid};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (self->found->powerful != 0 || syscall(SYS_capget, &header, sets) < 0 ||
        (sets[0].permitted & (CAP_TO_MASK(CAP_NET_ADMIN) | CAP_TO_MASK(CAP_NET_RAW))) == 0)
        return;
    self->found->powerful = pid;
    self->found->power =
        (sets[0].permitted & CAP_TO_MASK(CAP_NET_ADMIN)) != 0 ? "CAP_NET_ADMIN" : "CAP_NET_RAW";
}

/* 0 for what is no socket. */
static uint64_t network_of(int fd) {
    uint64_t cookie = 0;
    getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    return cookie;
}

/* Engines give a container Unix sockets for its standard streams. A vsock belongs to no namespace. */
static bool leads_out(const survey *self, int fd) {
    int domain = AF_UNIX;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    return domain == AF_VSOCK || (domain != AF_UNIX && network_of(fd) != self->network);
}

static bool is_socket(DIR *descriptors, int number) {
    KM_AUTO(km_free_drop) char *name = km_format("%d", number);
    char start[sizeof "socket:" - 1];
    return readlinkat(dirfd(descriptors), name, start, sizeof start) == sizeof start &&
           memcmp(start, "socket:", sizeof start) == 0;
}

/* A socket stays in the namespace that it was made in, wherever its holder goes. */
static KM_RESULT check_sockets(const survey *self, pid_t pid, km_error *err) {
    KM_AUTO(km_free_drop) char *path = km_format("/proc/%d/fd", pid);
    KM_AUTO(folder_drop) DIR *descriptors = opendir(path);
    KM_AUTO(km_fd_drop) int process = (int)syscall(SYS_pidfd_open, pid, 0);
    for (int number; (number = next_number(descriptors)) >= 0;) {
        KM_AUTO(km_fd_drop)
        int copy = is_socket(descriptors, number) ? (int)syscall(SYS_pidfd_getfd, process, number, 0) : -1;
        if (copy >= 0 && leads_out(self, copy))
            return km_fail(err, KM_E_SYSTEM,
                           "the namespace has another way out: descriptor %d of process %d is a socket of "
                           "another network",
                           number, pid);
    }
    return KM_OK;
}

KM_RESULT km_occupants_survey(const km_target *target, int own_socket, km_occupants *out, km_error *err) {
    survey self = {.network = network_of(own_socket), .found = out};
    KM_AUTO(folder_drop) DIR *processes = opendir("/proc");
    if (processes == NULL)
        return km_fail_errno(err, "cannot list the processes");
    for (pid_t pid; (pid = next_number(processes)) >= 0;) {
        KM_AUTO(km_free_drop) char *namespace = km_format("/proc/%d/ns/net", pid);
        if (!km_target_is_at(target, namespace))
            continue;
        KM_TRY(check_sockets(&self, pid, err));
        read_environment(&self, pid);
        read_powers(&self, pid);
    }
    return KM_OK;
}

void km_occupants_drop(km_occupants *occupants) {
    km_strings_drop(&occupants->argv);
    km_strings_drop(&occupants->environment);
}
