#include "sandbox/network/network.h"

#include <errno.h>
#include <limits.h>
#include <net/ethernet.h>

#include "base/file.h"
#include "base/sandbox_network.h"
#include "sandbox/network/redirect.h"
#include "sandbox/network/routes.h"

static int socket_option(int fd, int name) {
    int value = -1;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) == 0 ? value : -1;
}

const char *km_network_socket_role(int fd) {
    if (socket_option(fd, SO_DOMAIN) == AF_PACKET)
        return "tap";
    int type = socket_option(fd, SO_TYPE);
    return type == SOCK_STREAM ? "tcp" : type == SOCK_DGRAM ? "dns" : "stray";
}

socklen_t km_network_loopback(int family, uint16_t port, km_sockaddr *out) {
    km_address loopback = km_address_from_v4(INADDR_LOOPBACK);
    if (family == AF_INET6)
        memcpy(loopback.bytes, &in6addr_loopback, sizeof loopback.bytes);
    return km_sockaddr_from(&loopback, port, out);
}

static KM_RESULT add_socket(int family, int type, int protocol, km_fds *sockets, km_error *err) {
    int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol);
    if (fd < 0)
        return km_fail_errno(err, "cannot make the proxy's sockets");
    sockets->items[sockets->count++] = fd;
    return KM_OK;
}

/* The address may not be on the loopback yet, and connections of an earlier run may linger on the port. */
static int bind_and_listen(int fd, int type, const km_sockaddr *address, socklen_t size) {
    int on = 1;
    if (setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof on) < 0 ||
        (type == SOCK_STREAM && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0) ||
        (address->any.sa_family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on) < 0) ||
        bind(fd, &address->any, size) < 0)
        return -1;
    return type == SOCK_STREAM ? listen(fd, INT_MAX) : 0;
}

static KM_RESULT add_listeners(const km_sockaddr *address, socklen_t size, km_fds *sockets, km_error *err) {
    static const int types[] = {SOCK_STREAM, SOCK_DGRAM};
    for (size_t i = 0; i < KM_COUNT(types); i++) {
        KM_TRY(add_socket(address->any.sa_family, types[i], 0, sockets, err));
        if (bind_and_listen(sockets->items[sockets->count - 1], types[i], address, size) < 0)
            return km_fail_errno(err, "cannot listen on the namespace's port %d", KM_SANDBOX_PROXY_PORT);
    }
    return KM_OK;
}

/* The raw socket stays unbound, or it would see only what is sent to the loopback's own address. */
static KM_RESULT make_family(int family, km_fds *sockets, km_error *err) {
    km_sockaddr address;
    socklen_t size = km_network_loopback(family, KM_SANDBOX_PROXY_PORT, &address);
    KM_TRY(add_listeners(&address, size, sockets, err));
    return add_socket(family, SOCK_RAW, IPPROTO_UDP, sockets, err);
}

bool km_network_has_ipv6(void) {
    KM_AUTO(km_fd_drop) int probe = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return probe >= 0 || errno != EAFNOSUPPORT;
}

KM_RESULT km_network_make_sockets(km_fds *sockets, km_error *err) {
    KM_TRY(make_family(AF_INET, sockets, err));
    return km_network_has_ipv6() ? make_family(AF_INET6, sockets, err) : KM_OK;
}

/* The packet socket is bound to no link, as it would go deaf if that went down for a moment. */
KM_RESULT km_network_make_tap_sockets(km_fds *sockets, km_error *err) {
    km_sockaddr address;
    km_address own = km_address_from_v4(KM_SANDBOX_ADDRESS);
    socklen_t size = km_sockaddr_from(&own, KM_SANDBOX_PROXY_PORT, &address);
    KM_TRY(add_listeners(&address, size, sockets, err));
    return add_socket(AF_PACKET, SOCK_DGRAM, htons(ETHERTYPE_IP), sockets, err);
}

/* The proxy tells a client that closed from one that only stopped sending by probing it, and a closed socket
 * answers probes for this many seconds. It is no control, so a read-only /proc/sys may keep the default. */
static bool forget_closed_sockets_soon(void) {
    km_error ignored;
    return !km_failed(km_file_write("/proc/sys/net/ipv4/tcp_fin_timeout", KM_SLICE("2"), &ignored));
}

static KM_RESULT install_redirect(int family, km_error *err) {
    KM_AUTO(km_fd_drop) int kernel = km_netlink_open(NETLINK_NETFILTER);
    km_ruleset rules = {0};
    km_ruleset_add_table(&rules, family, KM_REDIRECT_TABLE, KM_TABLE_NEW);
    km_redirect_add(&rules);
    return kernel < 0 || km_ruleset_commit(&rules, kernel) < 0 ? km_redirect_refused("", err) : KM_OK;
}

KM_RESULT km_network_build(km_fds *sockets, km_error *err) {
    forget_closed_sockets_soon();
    bool has_ipv6 = km_network_has_ipv6();
    KM_AUTO(km_fd_drop) int kernel = km_netlink_open(NETLINK_ROUTE);
    KM_TRY(km_routes_raise_loopback(kernel, err));
    KM_TRY(km_routes_add(kernel, has_ipv6, err));
    KM_TRY(install_redirect(AF_INET, err));
    if (has_ipv6)
        KM_TRY(install_redirect(AF_INET6, err));
    return km_network_make_sockets(sockets, err);
}

void km_network_blank_sockets(km_fds *sockets) {
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < KM_COUNT(families); i++) {
        int fd = socket(families[i], SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd >= 0)
            sockets->items[sockets->count++] = fd;
    }
}
