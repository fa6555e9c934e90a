#include "base/control/socket.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83
#endif

typedef union {
    char bytes[CMSG_SPACE(KM_FDS_MAX * sizeof(int))];
    struct cmsghdr header;
} rights_space;

void km_fds_drop(km_fds *fds) {
    while (fds->count > 0)
        km_fd_drop(&fds->items[--fds->count]);
}

ssize_t km_socket_send(int socket, km_slice bytes, const km_fds *fds) {
    struct iovec piece = {.iov_base = (void *)bytes.ptr, .iov_len = bytes.len};
    struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1};
    rights_space rights = {0};
    if (fds != NULL && fds->count > 0) {
        size_t size = fds->count * sizeof(int);
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(size);
        rights.header.cmsg_len = CMSG_LEN(size);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(rights.bytes + CMSG_LEN(0), fds->items, size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

static bool collect_rights(const struct cmsghdr *header, km_fds *fds) {
    bool all_fit = true;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
        if (fds->count < KM_FDS_MAX) {
            fds->items[fds->count++] = fd;
        } else {
            close(fd);
            all_fit = false;
        }
    }
    return all_fit;
}

ssize_t km_socket_receive(int socket, void *bytes, size_t size, km_fds *fds) {
    struct iovec piece = {.iov_base = bytes, .iov_len = size};
    rights_space rights = {0};
    struct msghdr message = {
        .msg_iov = &piece, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (got < 0)
        return got;
    bool all_fit = (message.msg_flags & MSG_CTRUNC) == 0;
    for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header; header = CMSG_NXTHDR(&message, header))
        if (header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
            all_fit = collect_rights(header, fds) && all_fit;
    if (all_fit)
        return got;
    errno = EMFILE;
    return -1;
}

void km_socket_welcome_fds(int socket, bool is_welcome) {
    int value = is_welcome;
    setsockopt(socket, SOL_SOCKET, SO_PASSRIGHTS, &value, sizeof value);
}
