#include "sandbox/network/network.h"

#include <errno.h>
#include <limits.h>
#include <net/if.h>

#include <linux/rtnetlink.h>

#include "base/file.h"
#include "base/sandbox_network.h"
#include "sandbox/network/netlink.h"
#include "sandbox/network/redirect.h"

/* The same in every network namespace. */
enum { LOOPBACK_INDEX = 1 };
enum { CREATE = NLM_F_CREATE | NLM_F_EXCL | NLM_F_ACK };

static const struct {
    const char *name;
    int type, protocol;
} roles[] = {
    {"tcp", SOCK_STREAM, IPPROTO_TCP}, {"dns", SOCK_DGRAM, IPPROTO_UDP}, {"stray", SOCK_RAW, IPPROTO_UDP}};

const char *km_network_socket_role(size_t index) {
    return roles[index % KM_COUNT(roles)].name;
}

static KM_RESULT raise_loopback(km_error *err) {
    km_netlink_batch batch = {0};
    struct ifinfomsg link = {.ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    km_netlink_add(&batch, RTM_NEWLINK, NLM_F_ACK, &link, sizeof link);
    struct ifaddrmsg address = {.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = LOOPBACK_INDEX};
    struct nlmsghdr *message = km_netlink_add(&batch, RTM_NEWADDR, CREATE, &address, sizeof address);
    mnl_attr_put_u32(message, IFA_LOCAL, htonl(KM_SANDBOX_ADDRESS));
    if (km_netlink_send(&batch, NETLINK_ROUTE) < 0)
        return km_fail_errno(err, "cannot bring up the loopback interface");
    return KM_OK;
}

static KM_RESULT route_everything_locally(int family, km_error *err) {
    km_netlink_batch batch = {0};
    struct rtmsg route = {.rtm_family = (uint8_t)family,
                          .rtm_table = RT_TABLE_LOCAL,
                          .rtm_protocol = RTPROT_STATIC,
                          .rtm_scope = RT_SCOPE_HOST,
                          .rtm_type = RTN_LOCAL};
    struct nlmsghdr *message = km_netlink_add(&batch, RTM_NEWROUTE, CREATE, &route, sizeof route);
    mnl_attr_put_u32(message, RTA_OIF, LOOPBACK_INDEX);
    if (family == AF_INET)
        mnl_attr_put_u32(message, RTA_PREFSRC, htonl(KM_SANDBOX_ADDRESS));
    /* EACCES is a kernel that boots with IPv6 off on every interface: then nothing can be sent over it. */
    if (km_netlink_send(&batch, NETLINK_ROUTE) < 0 && !(family == AF_INET6 && errno == EACCES))
        return km_fail_errno(err, "cannot add the local routes");
    return KM_OK;
}

socklen_t km_network_loopback(int family, uint16_t port, km_sockaddr *out) {
    km_address loopback = km_address_from_v4(INADDR_LOOPBACK);
    if (family == AF_INET6)
        memcpy(loopback.bytes, &in6addr_loopback, sizeof loopback.bytes);
    return km_sockaddr_from(&loopback, port, out);
}

static int bind_to_proxy_port(int fd, int family) {
    int on = 1;
    /* ::1 is added to the interface in the background, and may not be there yet. */
    if (family == AF_INET6 && (setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on) < 0 ||
                               setsockopt(fd, IPPROTO_IPV6, IPV6_FREEBIND, &on, sizeof on) < 0))
        return -1;
    km_sockaddr address;
    socklen_t size = km_network_loopback(family, KM_SANDBOX_PROXY_PORT, &address);
    return bind(fd, &address.any, size);
}

/* The raw socket stays unbound, or it would see only what is sent to the loopback's own address. */
static KM_RESULT make_sockets(int family, km_fds *sockets, km_error *err) {
    for (size_t i = 0; i < KM_COUNT(roles); i++) {
        int type = roles[i].type;
        KM_AUTO(km_fd_drop) int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, roles[i].protocol);
        if (fd < 0 || (type != SOCK_RAW && bind_to_proxy_port(fd, family) < 0) ||
            (type == SOCK_STREAM && listen(fd, INT_MAX) < 0))
            return km_fail_errno(err, "cannot make the proxy's %s socket", roles[i].name);
        sockets->items[sockets->count++] = km_fd_take(&fd);
    }
    return KM_OK;
}

static KM_RESULT build_family(int family, km_fds *sockets, km_error *err) {
    KM_TRY(route_everything_locally(family, err));
    KM_TRY(km_redirect_install(family, err));
    return make_sockets(family, sockets, err);
}

static bool kernel_has_ipv6(void) {
    KM_AUTO(km_fd_drop) int probe = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return probe >= 0 || errno != EAFNOSUPPORT;
}

/* The proxy tells a client that closed from one that only stopped sending by probing it, and a closed socket
 * answers probes for this many seconds. It is no control, so a read-only /proc/sys may keep the default. */
static bool forget_closed_sockets_soon(void) {
    km_error ignored;
    return !km_failed(km_file_write("/proc/sys/net/ipv4/tcp_fin_timeout", KM_SLICE("2"), &ignored));
}

KM_RESULT km_network_build(km_fds *sockets, km_error *err) {
    forget_closed_sockets_soon();
    KM_TRY(raise_loopback(err));
    KM_TRY(build_family(AF_INET, sockets, err));
    return kernel_has_ipv6() ? build_family(AF_INET6, sockets, err) : KM_OK;
}

void km_network_blank_sockets(km_fds *sockets) {
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < KM_COUNT(families); i++) {
        int fd = socket(families[i], SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd >= 0)
            sockets->items[sockets->count++] = fd;
    }
}
