/* For IPv4 this builds the following, and the like for IPv6:
 *
 *     table ip keymoat { chain output {
 *         type nat hook output priority -100
 *         udp dport 53 redirect to :53
 *         tcp dport 53 redirect to :53
 *         ip daddr 127.0.0.0/8 accept
 *         ip daddr 192.0.0.8 accept
 *         meta l4proto tcp redirect to :53
 *     } }
 */
#include "sandbox/network/redirect.h"

#include <errno.h>

#include "base/sandbox_network.h"

static void redirect_dns(km_ruleset *rules, uint8_t protocol) {
    km_nft_begin(rules);
    km_nft_match_port(rules, protocol, KM_DNS_PORT);
    km_nft_redirect(rules, KM_SANDBOX_PROXY_PORT);
}

static void leave_alone(km_ruleset *rules, const void *prefix, uint32_t len) {
    km_nft_begin(rules);
    km_nft_match_destination(rules, prefix, len);
    km_nft_accept(rules);
}

void km_redirect_add(km_ruleset *rules) {
    km_ruleset_add_chain(rules, &(km_hook){"output", "nat", NF_INET_LOCAL_OUT, KM_PRIORITY_NAT, NF_ACCEPT});
    redirect_dns(rules, IPPROTO_UDP);
    redirect_dns(rules, IPPROTO_TCP);
    if (rules->family == NFPROTO_IPV4) {
        uint8_t loopback_net = IN_LOOPBACKNET;
        uint32_t own_address = htonl(KM_SANDBOX_ADDRESS);
        leave_alone(rules, &loopback_net, sizeof loopback_net);
        leave_alone(rules, &own_address, sizeof own_address);
    } else {
        leave_alone(rules, &in6addr_loopback, sizeof in6addr_loopback);
    }
    km_nft_begin(rules);
    km_nft_match_protocol(rules, IPPROTO_TCP);
    km_nft_redirect(rules, KM_SANDBOX_PROXY_PORT);
}

KM_RESULT km_redirect_refused(const char *more_modules, km_error *err) {
    return km_fail(err, KM_E_SYSTEM,
                   "the kernel refused the nftables redirect (%s); load its modules as root with "
                   "'modprobe -a nf_tables nft_chain_nat nft_redir%s'",
                   strerror(errno), more_modules);
}
