#include "sandbox/network/netlink.h"

#include <string.h>

#include "base/file.h"

static size_t batch_size(const km_netlink_batch *batch) {
    if (batch->last == NULL)
        return 0;
    return (size_t)((const char *)mnl_nlmsg_get_payload_tail(batch->last) - batch->bytes);
}

struct nlmsghdr *km_netlink_add(km_netlink_batch *batch, uint16_t type, uint16_t flags, const void *header,
                                size_t header_size) {
    struct nlmsghdr *message = mnl_nlmsg_put_header(batch->bytes + batch_size(batch));
    message->nlmsg_type = type;
    message->nlmsg_flags = NLM_F_REQUEST | flags;
    memcpy(mnl_nlmsg_put_extra_header(message, header_size), header, header_size);
    batch->answers_due += (flags & NLM_F_ACK) != 0;
    batch->last = message;
    return message;
}

int km_netlink_send(const km_netlink_batch *batch, int bus) {
    /* The kernel has answered by the time send returns, so there is never anything to wait for. */
    KM_AUTO(km_fd_drop) int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, bus);
    if (kernel < 0 || send(kernel, batch->bytes, batch_size(batch), 0) < 0)
        return -1;
    for (unsigned i = 0; i < batch->answers_due; i++) {
        _Alignas(struct nlmsghdr) char answer[sizeof batch->bytes];
        ssize_t len = recv(kernel, answer, sizeof answer, 0);
        if (len < 0 || mnl_cb_run(answer, (size_t)len, 0, 0, NULL, NULL) == MNL_CB_ERROR)
            return -1;
    }
    return 0;
}
