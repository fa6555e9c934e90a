#include "sandbox/network/routes.h"

#include <errno.h>
#include <net/if.h>
#include <netinet/in.h>

#include <linux/rtnetlink.h>

#include "base/sandbox_network.h"
#include "sandbox/network/netlink.h"

enum { ADD = NLM_F_CREATE | NLM_F_REPLACE | NLM_F_ACK, REMOVE = NLM_F_ACK };

static int set_loopback(int kernel, unsigned flags) {
    km_netlink_batch batch = {0};
    struct ifinfomsg link = {.ifi_index = KM_LOOPBACK_INDEX, .ifi_flags = flags, .ifi_change = IFF_UP};
    km_netlink_add(&batch, RTM_NEWLINK, NLM_F_ACK, &link, sizeof link);
    return km_netlink_send(&batch, kernel);
}

static int change_address(int kernel, uint16_t type, uint32_t number) {
    km_netlink_batch batch = {0};
    struct ifaddrmsg address = {.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = KM_LOOPBACK_INDEX};
    struct nlmsghdr *message =
        km_netlink_add(&batch, type, type == RTM_NEWADDR ? ADD : REMOVE, &address, sizeof address);
    mnl_attr_put_u32(message, IFA_LOCAL, htonl(number));
    return km_netlink_send(&batch, kernel);
}

static int change_route(int kernel, uint16_t type, uint8_t family) {
    km_netlink_batch batch = {0};
    struct rtmsg route = {.rtm_family = family,
                          .rtm_table = RT_TABLE_LOCAL,
                          .rtm_protocol = RTPROT_STATIC,
                          .rtm_scope = RT_SCOPE_HOST,
                          .rtm_type = RTN_LOCAL};
    struct nlmsghdr *message =
        km_netlink_add(&batch, type, type == RTM_NEWROUTE ? ADD : REMOVE, &route, sizeof route);
    mnl_attr_put_u32(message, RTA_OIF, KM_LOOPBACK_INDEX);
    if (family == AF_INET)
        mnl_attr_put_u32(message, RTA_PREFSRC, htonl(KM_SANDBOX_ADDRESS));
    return km_netlink_send(&batch, kernel);
}

KM_RESULT km_routes_raise_loopback(int kernel, km_error *err) {
    if (kernel < 0 || set_loopback(kernel, IFF_UP) < 0)
        return km_fail_errno(err, "cannot bring up the loopback interface");
    return KM_OK;
}

KM_RESULT km_routes_add(int kernel, bool has_ipv6, km_error *err) {
    if (change_address(kernel, RTM_NEWADDR, KM_SANDBOX_ADDRESS) < 0)
        return km_fail_errno(err, "cannot give the loopback interface its address");
    /* EACCES is IPv6 switched off on the interface: then nothing can be sent over it. */
    if (change_route(kernel, RTM_NEWROUTE, AF_INET) < 0 ||
        (has_ipv6 && change_route(kernel, RTM_NEWROUTE, AF_INET6) < 0 && errno != EACCES))
        return km_fail_errno(err, "cannot add the local routes");
    return KM_OK;
}

void km_routes_remove(int kernel) {
    change_route(kernel, RTM_DELROUTE, AF_INET6);
    change_route(kernel, RTM_DELROUTE, AF_INET);
    change_address(kernel, RTM_DELADDR, KM_SANDBOX_ADDRESS);
}

void km_routes_lower_loopback(int kernel) {
    change_address(kernel, RTM_DELADDR, INADDR_LOOPBACK);
    set_loopback(kernel, 0);
}
