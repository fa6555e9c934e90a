#include "sandbox/monitor/socket_table.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

static void put_address(const km_address *address, uint32_t *words) {
    if (km_address_is_v4(address))
        words[0] = htonl(km_address_to_v4(address));
    else
        memcpy(words, address->bytes, sizeof address->bytes);
}

/* Asking as IPv4 also finds an IPv6 socket that dialled a mapped address. */
uint32_t km_socket_table_find(int table, const km_socket_ends *ends) {
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {.header = {.nlmsg_len = sizeof question,
                             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                             .nlmsg_flags = NLM_F_REQUEST},
                  .body = {.sdiag_family = km_address_is_v4(&ends->to) ? AF_INET : AF_INET6,
                           .sdiag_protocol = IPPROTO_TCP,
                           .id = {.idiag_sport = htons(ends->from_port),
                                  .idiag_dport = htons(ends->to_port),
                                  .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    put_address(&ends->from, question.body.id.idiag_src);
    put_address(&ends->to, question.body.id.idiag_dst);
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer;
    /* The kernel has answered, in one message, by the time send returns. Its attributes are cut off. */
    if (send(table, &question, sizeof question, MSG_DONTWAIT) < 0 ||
        recv(table, &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return 0;
    /* For want of a connection, the kernel gives a listener on that port. */
    return answer.body.id.idiag_dport == question.body.id.idiag_dport ? answer.body.idiag_inode : 0;
}
