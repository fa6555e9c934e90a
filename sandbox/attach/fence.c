/* Beside the redirect of a sandbox, this builds the following. IPv6 gets the same without the lines for a
 * TAP.
 *
 *     table ip keymoat { flags owner
 *         chain guest { type nat hook prerouting priority -100
 *             iif TAP udp dport 53 dnat to 192.0.0.8:53
 *             iif TAP meta l4proto tcp dnat to 192.0.0.8:53
 *         }
 *         chain arriving { type filter hook input priority 0; policy drop
 *             iif lo accept
 *             iif TAP ip daddr 192.0.0.8 udp dport 53 accept
 *             iif TAP ip daddr 192.0.0.8 tcp dport 53 accept
 *             iif TAP reject
 *         }
 *         chain leaving { type filter hook postrouting priority 0; policy drop
 *             oif lo accept
 *             oif TAP ct direction reply accept
 *         }
 *     }
 *
 * The table keymoat-fence has the last two chains, and no owner.
 */
#include "sandbox/attach/fence.h"

#include <poll.h>

#include <linux/netfilter/nfnetlink.h>

#include "base/sandbox_network.h"
#include "sandbox/deadline.h"
#include "sandbox/network/network.h"
#include "sandbox/network/redirect.h"

#define LASTING_TABLE "keymoat-fence"
#define TAP_MODULES " nft_nat nft_ct nft_reject_ipv4"

/* A run that was ended just now takes a moment to let go. */
enum { PATIENCE_MS = 1000, RETRY_MS = 20 };

typedef enum { UNCLAIMED, ATTACHED, SANDBOX } claim;

static void begin_for_link(km_ruleset *rules, enum nft_meta_keys way, uint32_t index) {
    km_nft_begin(rules);
    km_nft_match_link(rules, way, index);
}

/* A packet from outside can't be sent to 127.0.0.1, so a guest has listeners on the loopback's other address.
 */
static void add_guest_chain(km_ruleset *rules, uint32_t tap) {
    km_ruleset_add_chain(rules, &(km_hook){"guest", "nat", NF_INET_PRE_ROUTING, KM_PRIORITY_NAT, NF_ACCEPT});
    begin_for_link(rules, NFT_META_IIF, tap);
    km_nft_match_port(rules, IPPROTO_UDP, KM_DNS_PORT);
    km_nft_send_to(rules, KM_SANDBOX_ADDRESS, KM_SANDBOX_PROXY_PORT);
    begin_for_link(rules, NFT_META_IIF, tap);
    km_nft_match_protocol(rules, IPPROTO_TCP);
    km_nft_send_to(rules, KM_SANDBOX_ADDRESS, KM_SANDBOX_PROXY_PORT);
}

static void admit_to_proxy(km_ruleset *rules, uint32_t tap, uint8_t protocol) {
    uint32_t address = htonl(KM_SANDBOX_ADDRESS);
    begin_for_link(rules, NFT_META_IIF, tap);
    km_nft_match_destination(rules, &address, sizeof address);
    km_nft_match_port(rules, protocol, KM_SANDBOX_PROXY_PORT);
    km_nft_accept(rules);
}

static void add_arriving_chain(km_ruleset *rules, uint32_t tap) {
    km_ruleset_add_chain(rules,
                         &(km_hook){"arriving", "filter", NF_INET_LOCAL_IN, KM_PRIORITY_FILTER, NF_DROP});
    begin_for_link(rules, NFT_META_IIF, KM_LOOPBACK_INDEX);
    km_nft_accept(rules);
    if (tap == 0)
        return;
    admit_to_proxy(rules, tap, IPPROTO_UDP);
    admit_to_proxy(rules, tap, IPPROTO_TCP);
    begin_for_link(rules, NFT_META_IIF, tap);
    km_nft_reject(rules);
}

/* At postrouting, since that sees forwarded packets too, and the link that a redirect has chosen. */
static void add_leaving_chain(km_ruleset *rules, uint32_t tap) {
    km_ruleset_add_chain(rules,
                         &(km_hook){"leaving", "filter", NF_INET_POST_ROUTING, KM_PRIORITY_FILTER, NF_DROP});
    begin_for_link(rules, NFT_META_OIF, KM_LOOPBACK_INDEX);
    km_nft_accept(rules);
    if (tap == 0)
        return;
    begin_for_link(rules, NFT_META_OIF, tap);
    km_nft_match_reply(rules);
    km_nft_accept(rules);
}

static void add_table(km_ruleset *rules, int family, km_table_kind kind, uint32_t tap) {
    bool is_runs_own = kind == KM_TABLE_OWNED;
    km_ruleset_add_table(rules, family, is_runs_own ? KM_REDIRECT_TABLE : LASTING_TABLE, kind);
    if (is_runs_own)
        km_redirect_add(rules);
    if (is_runs_own && tap != 0)
        add_guest_chain(rules, tap);
    add_arriving_chain(rules, tap);
    add_leaving_chain(rules, tap);
}

static KM_RESULT commit_tables(int kernel, km_table_kind kind, uint32_t tap, km_error *err) {
    km_ruleset rules = {0};
    add_table(&rules, AF_INET, kind, tap);
    if (km_network_has_ipv6())
        add_table(&rules, AF_INET6, kind, 0);
    return km_ruleset_commit(&rules, kernel) < 0 ? km_redirect_refused(tap != 0 ? TAP_MODULES : "", err)
                                                 : KM_OK;
}

static int on_table(const struct nlmsghdr *message, void *owner) {
    km_slice attributes = km_netlink_attributes(message, sizeof(struct nfgenmsg));
    bool is_owned = (ntohl(km_netlink_find_number(attributes, NFTA_TABLE_FLAGS)) & NFT_TABLE_F_OWNER) != 0;
    if (km_slice_eq(km_netlink_find_text(attributes, NFTA_TABLE_NAME), KM_SLICE(KM_REDIRECT_TABLE)))
        *(claim *)owner = is_owned ? ATTACHED : SANDBOX;
    return MNL_CB_OK;
}

/* If the tables can't be listed, adding one fails too, and says more. */
static claim find_claim(int kernel) {
    claim found = UNCLAIMED;
    struct nfgenmsg all = {.nfgen_family = NFPROTO_UNSPEC, .version = NFNETLINK_V0};
    km_netlink_list(kernel, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETTABLE,
                    (km_slice){(const char *)&all, sizeof all}, on_table, &found);
    return found;
}

static KM_RESULT check_unclaimed(claim found, km_error *err) {
    if (found == ATTACHED)
        return km_fail(err, KM_E_SYSTEM, "the namespace is attached already");
    if (found == SANDBOX)
        return km_fail(err, KM_E_SYSTEM, "the namespace is that of a sandbox of 'keymoat run'");
    return KM_OK;
}

KM_RESULT km_fence_raise(int kernel, uint32_t tap, km_error *err) {
    km_deadline deadline = km_deadline_after(PATIENCE_MS);
    while (find_claim(kernel) == ATTACHED && km_deadline_left_ms(deadline) > 0)
        poll(NULL, 0, RETRY_MS);
    km_status status = commit_tables(kernel, KM_TABLE_OWNED, tap, err);
    if (km_failed(status))
        KM_TRY(check_unclaimed(find_claim(kernel), err));
    return status;
}

KM_RESULT km_fence_make_lasting(int kernel, uint32_t tap, km_error *err) {
    return commit_tables(kernel, KM_TABLE_REPLACING, tap, err);
}
