#include "sandbox/attach/links.h"

#include <errno.h>
#include <net/if.h>
#include <net/if_arp.h>

#include <linux/rtnetlink.h>

#include "base/sandbox_network.h"
#include "sandbox/network/netlink.h"

typedef struct {
    uint32_t index;
    unsigned flags;
    km_slice name, kind;
    bool is_tap;
} link_facts;

/* A list is read to its end, and the first fault in it is the one to tell. */
typedef struct {
    const char *tap_name;
    km_links links;
    bool has_route_to_guest;
    km_status status;
    km_error *err;
} survey;

bool km_link_is_inert(km_slice name, km_slice kind, unsigned flags) {
    static const struct {
        const char *name, *kind;
    } fallbacks[] = {{"tunl0", "ipip"},     {"sit0", "sit"},       {"gre0", "gre"},
                     {"gretap0", "gretap"}, {"erspan0", "erspan"}, {"ip_vti0", "vti"},
                     {"ip6_vti0", "vti6"},  {"ip6tnl0", "ip6tnl"}, {"ip6gre0", "ip6gre"}};
    for (size_t i = 0; i < KM_COUNT(fallbacks); i++)
        if (km_slice_eq(name, km_slice_of(fallbacks[i].name)))
            return km_slice_eq(kind, km_slice_of(fallbacks[i].kind)) && (flags & IFF_UP) == 0;
    return false;
}

static link_facts read_link(const struct nlmsghdr *message) {
    const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
    km_slice attributes = km_netlink_attributes(message, sizeof *header);
    km_slice kind = km_netlink_find_text(km_netlink_find(attributes, IFLA_LINKINFO), IFLA_INFO_KIND);
    bool is_tap = km_slice_eq(kind, KM_SLICE("tun")) && header->ifi_type == ARPHRD_ETHER;
    if (is_tap || kind.len == 0)
        kind = is_tap ? KM_SLICE("tap") : KM_SLICE("physical");
    return (link_facts){(uint32_t)header->ifi_index, header->ifi_flags,
                        km_netlink_find_text(attributes, IFLA_IFNAME), kind, is_tap};
}

/* A link that is moved in keeps its index if it can, so it may get that of a TAP device which has gone. */
static bool leads_out(const link_facts *link, uint32_t tap) {
    return link->index != KM_LOOPBACK_INDEX && !(link->index == tap && link->is_tap) &&
           !km_link_is_inert(link->name, link->kind, link->flags);
}

static int on_link(const struct nlmsghdr *message, void *owner) {
    survey *found = owner;
    link_facts link = read_link(message);
    if (link.index == KM_LOOPBACK_INDEX)
        found->links.is_loopback_up = (link.flags & IFF_UP) != 0;
    if (link.is_tap && found->tap_name != NULL && km_slice_eq(link.name, km_slice_of(found->tap_name)))
        found->links.tap = link.index;
    if (leads_out(&link, found->links.tap) && !km_failed(found->status))
        found->status = km_fail(found->err, KM_E_SYSTEM, "the namespace has another way out: %.*s (%.*s); %s",
                                KM_SLICE_ARGS(link.name), KM_SLICE_ARGS(link.kind),
                                link.is_tap && found->tap_name == NULL
                                    ? "use '--network none', or --tap if a virtual machine is behind it"
                                    : "it may have no link but lo, as with '--network none'");
    return MNL_CB_OK;
}

/* A guest's device is the end of the road. That of slirp4netns or pasta is where the namespace's routes lead.
 */
static int on_route(const struct nlmsghdr *message, void *owner) {
    survey *found = owner;
    const struct rtmsg *route = mnl_nlmsg_get_payload(message);
    km_slice attributes = km_netlink_attributes(message, sizeof *route);
    if (route->rtm_type != RTN_UNICAST || km_netlink_find_number(attributes, RTA_OIF) == KM_LOOPBACK_INDEX)
        return MNL_CB_OK;
    if (route->rtm_dst_len == 0 || km_netlink_find(attributes, RTA_GATEWAY).ptr != NULL)
        found->status = km_fail(found->err, KM_E_SYSTEM,
                                "the namespace has another way out: it routes through %s, as it would with "
                                "slirp4netns or pasta behind that device, rather than a guest",
                                found->tap_name);
    found->has_route_to_guest |= route->rtm_family == AF_INET;
    return MNL_CB_OK;
}

static KM_RESULT check_tap(int kernel, survey *found, km_error *err) {
    if (found->links.tap == 0)
        return km_fail(err, KM_E_SYSTEM, "the namespace has no TAP device called %s", found->tap_name);
    struct rtmsg all = {.rtm_family = AF_UNSPEC};
    if (km_netlink_list(kernel, RTM_GETROUTE, (km_slice){(const char *)&all, sizeof all}, on_route, found) <
        0)
        return km_fail_errno(err, "cannot list the namespace's routes");
    KM_TRY(found->status);
    if (!found->has_route_to_guest)
        return km_fail(err, KM_E_SYSTEM, "%s must be up, and have an IPv4 address in the guest's subnet",
                       found->tap_name);
    return KM_OK;
}

KM_RESULT km_links_survey(int kernel, const char *tap_name, km_links *out, km_error *err) {
    survey found = {.tap_name = tap_name, .err = err};
    struct ifinfomsg all = {.ifi_family = AF_UNSPEC};
    if (km_netlink_list(kernel, RTM_GETLINK, (km_slice){(const char *)&all, sizeof all}, on_link, &found) < 0)
        return km_fail_errno(err, "cannot list the namespace's links");
    KM_TRY(found.status);
    *out = found.links;
    return tap_name != NULL ? check_tap(kernel, &found, err) : KM_OK;
}

KM_RESULT km_links_watch(int kernel, km_error *err) {
    if (setsockopt(kernel, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &(int){RTNLGRP_LINK}, sizeof(int)) < 0)
        return km_fail_errno(err, "cannot watch the namespace's links");
    return KM_OK;
}

static int on_change(const struct nlmsghdr *message, void *owner) {
    survey *found = owner;
    link_facts link = read_link(message);
    if (message->nlmsg_type != RTM_NEWLINK || !leads_out(&link, found->links.tap))
        return MNL_CB_OK;
    found->status =
        km_fail(found->err, KM_E_SYSTEM, "another way out has appeared in the namespace: %.*s (%.*s)",
                KM_SLICE_ARGS(link.name), KM_SLICE_ARGS(link.kind));
    return MNL_CB_STOP;
}

KM_RESULT km_links_review(int kernel, uint32_t tap, km_error *err) {
    survey found = {.links.tap = tap, .err = err};
    if (km_netlink_receive(kernel, on_change, &found) == MNL_CB_ERROR && errno != EAGAIN)
        return km_fail_errno(err, "lost track of the namespace's links");
    return found.status;
}
