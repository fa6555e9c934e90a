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
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "base/sandbox_network.h"
#include "base/slice.h"
#include "sandbox/network/netlink.h"

#define TABLE "keymoat"
#define CHAIN "output"

enum { DNS_PORT = 53, DESTINATION_NAT_PRIORITY = -100 };

typedef struct {
    km_netlink_batch batch;
    uint8_t family;
    struct nlmsghdr *message;
    struct nlattr *open[5]; /* the nested attributes that are being filled */
    size_t depth;
} ruleset;

static void begin(ruleset *rules, uint16_t type) {
    rules->open[rules->depth++] = mnl_attr_nest_start(rules->message, type);
}

static void end(ruleset *rules) {
    mnl_attr_nest_end(rules->message, rules->open[--rules->depth]);
}

static void put_number(ruleset *rules, uint16_t type, uint32_t number) {
    mnl_attr_put_u32(rules->message, type, htonl(number));
}

static void put_value(ruleset *rules, uint16_t type, const void *value, size_t len) {
    begin(rules, type);
    mnl_attr_put(rules->message, NFTA_DATA_VALUE, len, value);
    end(rules);
}

static void begin_expression(ruleset *rules, const char *name) {
    begin(rules, NFTA_LIST_ELEM);
    mnl_attr_put_strz(rules->message, NFTA_EXPR_NAME, name);
    begin(rules, NFTA_EXPR_DATA);
}

static void end_expression(ruleset *rules) {
    end(rules);
    end(rules);
}

static void compare_with(ruleset *rules, const void *value, size_t len) {
    begin_expression(rules, "cmp");
    put_number(rules, NFTA_CMP_SREG, NFT_REG_1);
    put_number(rules, NFTA_CMP_OP, NFT_CMP_EQ);
    put_value(rules, NFTA_CMP_DATA, value, len);
    end_expression(rules);
}

static void match_protocol(ruleset *rules, uint8_t protocol) {
    begin_expression(rules, "meta");
    put_number(rules, NFTA_META_KEY, NFT_META_L4PROTO);
    put_number(rules, NFTA_META_DREG, NFT_REG_1);
    end_expression(rules);
    compare_with(rules, &protocol, sizeof protocol);
}

static void match_bytes(ruleset *rules, uint32_t header, uint32_t offset, const void *value, uint32_t len) {
    begin_expression(rules, "payload");
    put_number(rules, NFTA_PAYLOAD_BASE, header);
    put_number(rules, NFTA_PAYLOAD_OFFSET, offset);
    put_number(rules, NFTA_PAYLOAD_LEN, len);
    put_number(rules, NFTA_PAYLOAD_DREG, NFT_REG_1);
    end_expression(rules);
    compare_with(rules, value, len);
}

static void begin_object(ruleset *rules, uint16_t type) {
    struct nfgenmsg header = {.nfgen_family = rules->family, .version = NFNETLINK_V0};
    rules->message = km_netlink_add(&rules->batch, (uint16_t)(NFNL_SUBSYS_NFTABLES << 8 | type),
                                    NLM_F_CREATE | NLM_F_APPEND | NLM_F_ACK, &header, sizeof header);
}

static void begin_rule(ruleset *rules) {
    begin_object(rules, NFT_MSG_NEWRULE);
    mnl_attr_put_strz(rules->message, NFTA_RULE_TABLE, TABLE);
    mnl_attr_put_strz(rules->message, NFTA_RULE_CHAIN, CHAIN);
    begin(rules, NFTA_RULE_EXPRESSIONS);
}

static void end_with_redirect(ruleset *rules) {
    uint16_t port = htons(KM_SANDBOX_PROXY_PORT);
    begin_expression(rules, "immediate");
    put_number(rules, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    put_value(rules, NFTA_IMMEDIATE_DATA, &port, sizeof port);
    end_expression(rules);
    begin_expression(rules, "redir");
    put_number(rules, NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
    end_expression(rules);
    end(rules);
}

static void end_with_accept(ruleset *rules) {
    begin_expression(rules, "immediate");
    put_number(rules, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
    begin(rules, NFTA_IMMEDIATE_DATA);
    begin(rules, NFTA_DATA_VERDICT);
    put_number(rules, NFTA_VERDICT_CODE, NF_ACCEPT);
    end(rules);
    end(rules);
    end_expression(rules);
    end(rules);
}

static void add_chain(ruleset *rules) {
    begin_object(rules, NFT_MSG_NEWTABLE);
    mnl_attr_put_strz(rules->message, NFTA_TABLE_NAME, TABLE);
    begin_object(rules, NFT_MSG_NEWCHAIN);
    mnl_attr_put_strz(rules->message, NFTA_CHAIN_TABLE, TABLE);
    mnl_attr_put_strz(rules->message, NFTA_CHAIN_NAME, CHAIN);
    mnl_attr_put_strz(rules->message, NFTA_CHAIN_TYPE, "nat");
    begin(rules, NFTA_CHAIN_HOOK);
    put_number(rules, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    put_number(rules, NFTA_HOOK_PRIORITY, (uint32_t)DESTINATION_NAT_PRIORITY);
    end(rules);
}

/* TCP has its destination port where UDP does. */
static void redirect_dns(ruleset *rules, uint8_t protocol) {
    uint16_t port = htons(DNS_PORT);
    begin_rule(rules);
    match_protocol(rules, protocol);
    match_bytes(rules, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct udphdr, dest), &port, sizeof port);
    end_with_redirect(rules);
}

static void leave_alone(ruleset *rules, const void *prefix, uint32_t len) {
    uint32_t offset =
        rules->family == NFPROTO_IPV4 ? offsetof(struct iphdr, daddr) : offsetof(struct ip6_hdr, ip6_dst);
    begin_rule(rules);
    match_bytes(rules, NFT_PAYLOAD_NETWORK_HEADER, offset, prefix, len);
    end_with_accept(rules);
}

static void add_rules(ruleset *rules) {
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
    begin_rule(rules);
    match_protocol(rules, IPPROTO_TCP);
    end_with_redirect(rules);
}

KM_RESULT km_redirect_install(int family, km_error *err) {
    ruleset rules = {.family = family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6};
    struct nfgenmsg transaction = {.version = NFNETLINK_V0, .res_id = htons(NFNL_SUBSYS_NFTABLES)};
    km_netlink_add(&rules.batch, NFNL_MSG_BATCH_BEGIN, 0, &transaction, sizeof transaction);
    add_chain(&rules);
    add_rules(&rules);
    km_netlink_add(&rules.batch, NFNL_MSG_BATCH_END, 0, &transaction, sizeof transaction);
    if (km_netlink_send(&rules.batch, NETLINK_NETFILTER) < 0)
        return km_fail(err, KM_E_SYSTEM,
                       "the kernel refused the nftables redirect (%s); load its modules as root with "
                       "'modprobe -a nf_tables nft_chain_nat nft_redir'",
                       strerror(errno));
    return KM_OK;
}
