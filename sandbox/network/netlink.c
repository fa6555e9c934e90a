#include "sandbox/network/netlink.h"

#include <errno.h>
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

int km_netlink_open(int bus) {
    /* The kernel has answered by the time send returns, so there is never anything to wait for. */
    KM_AUTO(km_fd_drop) int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, bus);
    /* Once connected, it takes no answer from another process. */
    struct sockaddr_nl address = {.nl_family = AF_NETLINK};
    if (kernel < 0 || connect(kernel, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return km_fd_take(&kernel);
}

int km_netlink_receive(int kernel, mnl_cb_t on_message, void *owner) {
    _Alignas(struct nlmsghdr) char answer[KM_KIB(32)]; /* the most that the kernel sends at once */
    ssize_t len = recv(kernel, answer, sizeof answer, 0);
    return len < 0 ? MNL_CB_ERROR : mnl_cb_run(answer, (size_t)len, 0, 0, on_message, owner);
}

/* What is left of a failed request must not be taken for the answer to the next. */
static int discard_answers(int kernel) {
    int failure = errno;
    while (recv(kernel, NULL, 0, 0) >= 0)
        continue;
    errno = failure;
    return -1;
}

int km_netlink_send(const km_netlink_batch *batch, int kernel) {
    if (send(kernel, batch->bytes, batch_size(batch), 0) < 0)
        return -1;
    for (unsigned i = 0; i < batch->answers_due; i++)
        if (km_netlink_receive(kernel, NULL, NULL) == MNL_CB_ERROR)
            return discard_answers(kernel);
    return 0;
}

int km_netlink_list(int kernel, uint16_t type, km_slice header, mnl_cb_t on_item, void *owner) {
    km_netlink_batch batch = {0};
    km_netlink_add(&batch, type, NLM_F_DUMP, header.ptr, header.len);
    int step = km_netlink_send(&batch, kernel) < 0 ? MNL_CB_ERROR : MNL_CB_OK;
    while (step == MNL_CB_OK)
        step = km_netlink_receive(kernel, on_item, owner);
    return step == MNL_CB_ERROR ? discard_answers(kernel) : 0;
}

km_slice km_netlink_attributes(const struct nlmsghdr *message, size_t header_size) {
    km_slice payload = {mnl_nlmsg_get_payload(message), mnl_nlmsg_get_payload_len(message)};
    return km_slice_skip(payload, NLMSG_ALIGN(header_size));
}

km_slice km_netlink_find(km_slice attributes, uint16_t type) {
    while (attributes.len > 0) {
        const struct nlattr *next = (const void *)attributes.ptr;
        if (!mnl_attr_ok(next, (int)attributes.len))
            break;
        if (mnl_attr_get_type(next) == type)
            return (km_slice){mnl_attr_get_payload(next), mnl_attr_get_payload_len(next)};
        attributes = km_slice_skip(attributes, NLMSG_ALIGN((size_t)next->nla_len));
    }
    return (km_slice){0};
}

km_slice km_netlink_find_text(km_slice attributes, uint16_t type) {
    km_slice value = km_netlink_find(attributes, type);
    return km_slice_cut(&value, '\0');
}

uint32_t km_netlink_find_number(km_slice attributes, uint16_t type) {
    km_slice value = km_netlink_find(attributes, type);
    uint32_t number = 0;
    if (value.len == sizeof number)
        memcpy(&number, value.ptr, sizeof number);
    return number;
}
