#include "sandbox/network/ruleset.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>

#include <linux/netfilter/nf_conntrack_tuple_common.h>
#include <linux/netfilter/nfnetlink.h>

static void begin(km_ruleset *rules, uint16_t type) {
    rules->open[rules->depth++] = mnl_attr_nest_start(rules->message, type);
}

static void end(km_ruleset *rules) {
    mnl_attr_nest_end(rules->message, rules->open[--rules->depth]);
}

static void put_number(km_ruleset *rules, uint16_t type, uint32_t number) {
    mnl_attr_put_u32(rules->message, type, htonl(number));
}

static void put_value(km_ruleset *rules, uint16_t type, const void *value, size_t len) {
    begin(rules, type);
    mnl_attr_put(rules->message, NFTA_DATA_VALUE, len, value);
    end(rules);
}

static void begin_expression(km_ruleset *rules, const char *name) {
    begin(rules, NFTA_LIST_ELEM);
    mnl_attr_put_strz(rules->message, NFTA_EXPR_NAME, name);
    begin(rules, NFTA_EXPR_DATA);
}

static void end_expression(km_ruleset *rules) {
    end(rules);
    end(rules);
}

static void compare_with(km_ruleset *rules, const void *value, size_t len) {
    begin_expression(rules, "cmp");
    put_number(rules, NFTA_CMP_SREG, NFT_REG_1);
    put_number(rules, NFTA_CMP_OP, NFT_CMP_EQ);
    put_value(rules, NFTA_CMP_DATA, value, len);
    end_expression(rules);
}

static void mark_transaction(km_ruleset *rules, uint16_t type) {
    struct nfgenmsg transaction = {.version = NFNETLINK_V0, .res_id = htons(NFNL_SUBSYS_NFTABLES)};
    km_netlink_add(&rules->batch, type, 0, &transaction, sizeof transaction);
}

static void begin_object(km_ruleset *rules, uint16_t type, uint16_t flags) {
    if (rules->batch.last == NULL)
        mark_transaction(rules, NFNL_MSG_BATCH_BEGIN);
    struct nfgenmsg header = {.nfgen_family = rules->family, .version = NFNETLINK_V0};
    rules->message = km_netlink_add(&rules->batch, (uint16_t)(NFNL_SUBSYS_NFTABLES << 8 | type),
                                    flags | NLM_F_ACK, &header, sizeof header);
}

static void name_table(km_ruleset *rules, uint16_t type, uint16_t flags) {
    begin_object(rules, type, flags);
    mnl_attr_put_strz(rules->message, NFTA_TABLE_NAME, rules->table);
}

void km_ruleset_add_table(km_ruleset *rules, int family, const char *name, km_table_kind kind) {
    rules->family = family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6;
    rules->table = name;
    if (kind == KM_TABLE_REPLACING) { /* only a table that exists can be deleted */
        name_table(rules, NFT_MSG_NEWTABLE, NLM_F_CREATE);
        name_table(rules, NFT_MSG_DELTABLE, 0);
    }
    name_table(rules, NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_EXCL);
    if (kind == KM_TABLE_OWNED)
        put_number(rules, NFTA_TABLE_FLAGS, NFT_TABLE_F_OWNER);
}

void km_ruleset_add_chain(km_ruleset *rules, const km_hook *hook) {
    rules->chain = hook->name;
    begin_object(rules, NFT_MSG_NEWCHAIN, NLM_F_CREATE);
    mnl_attr_put_strz(rules->message, NFTA_CHAIN_TABLE, rules->table);
    mnl_attr_put_strz(rules->message, NFTA_CHAIN_NAME, hook->name);
    mnl_attr_put_strz(rules->message, NFTA_CHAIN_TYPE, hook->type);
    put_number(rules, NFTA_CHAIN_POLICY, hook->otherwise);
    begin(rules, NFTA_CHAIN_HOOK);
    put_number(rules, NFTA_HOOK_HOOKNUM, hook->number);
    put_number(rules, NFTA_HOOK_PRIORITY, (uint32_t)hook->priority);
    end(rules);
}

int km_ruleset_commit(km_ruleset *rules, int kernel) {
    mark_transaction(rules, NFNL_MSG_BATCH_END);
    return km_netlink_send(&rules->batch, kernel);
}

void km_nft_begin(km_ruleset *rules) {
    begin_object(rules, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
    mnl_attr_put_strz(rules->message, NFTA_RULE_TABLE, rules->table);
    mnl_attr_put_strz(rules->message, NFTA_RULE_CHAIN, rules->chain);
    begin(rules, NFTA_RULE_EXPRESSIONS);
}

static void match_meta(km_ruleset *rules, uint32_t key, const void *value, size_t len) {
    begin_expression(rules, "meta");
    put_number(rules, NFTA_META_KEY, key);
    put_number(rules, NFTA_META_DREG, NFT_REG_1);
    end_expression(rules);
    compare_with(rules, value, len);
}

static void match_bytes(km_ruleset *rules, uint32_t header, uint32_t offset, const void *value,
                        uint32_t len) {
    begin_expression(rules, "payload");
    put_number(rules, NFTA_PAYLOAD_BASE, header);
    put_number(rules, NFTA_PAYLOAD_OFFSET, offset);
    put_number(rules, NFTA_PAYLOAD_LEN, len);
    put_number(rules, NFTA_PAYLOAD_DREG, NFT_REG_1);
    end_expression(rules);
    compare_with(rules, value, len);
}

void km_nft_match_protocol(km_ruleset *rules, uint8_t protocol) {
    match_meta(rules, NFT_META_L4PROTO, &protocol, sizeof protocol);
}

void km_nft_match_link(km_ruleset *rules, enum nft_meta_keys way, uint32_t index) {
    match_meta(rules, way, &index, sizeof index);
}

/* TCP has its destination port where UDP does. */
void km_nft_match_port(km_ruleset *rules, uint8_t protocol, uint16_t port) {
    uint16_t value = htons(port);
    km_nft_match_protocol(rules, protocol);
    match_bytes(rules, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct udphdr, dest), &value, sizeof value);
}

void km_nft_match_destination(km_ruleset *rules, const void *prefix, uint32_t len) {
    uint32_t offset =
        rules->family == NFPROTO_IPV4 ? offsetof(struct iphdr, daddr) : offsetof(struct ip6_hdr, ip6_dst);
    match_bytes(rules, NFT_PAYLOAD_NETWORK_HEADER, offset, prefix, len);
}

void km_nft_match_reply(km_ruleset *rules) {
    uint8_t direction = IP_CT_DIR_REPLY;
    begin_expression(rules, "ct");
    put_number(rules, NFTA_CT_KEY, NFT_CT_DIRECTION);
    put_number(rules, NFTA_CT_DREG, NFT_REG_1);
    end_expression(rules);
    compare_with(rules, &direction, sizeof direction);
}

static void load(km_ruleset *rules, uint32_t to_register, const void *value, size_t len) {
    begin_expression(rules, "immediate");
    put_number(rules, NFTA_IMMEDIATE_DREG, to_register);
    put_value(rules, NFTA_IMMEDIATE_DATA, value, len);
    end_expression(rules);
}

static void end_rule(km_ruleset *rules) {
    end_expression(rules);
    end(rules);
}

void km_nft_accept(km_ruleset *rules) {
    begin_expression(rules, "immediate");
    put_number(rules, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
    begin(rules, NFTA_IMMEDIATE_DATA);
    begin(rules, NFTA_DATA_VERDICT);
    put_number(rules, NFTA_VERDICT_CODE, NF_ACCEPT);
    end(rules);
    end(rules);
    end_rule(rules);
}

void km_nft_reject(km_ruleset *rules) {
    begin_expression(rules, "reject");
    put_number(rules, NFTA_REJECT_TYPE, NFT_REJECT_ICMP_UNREACH);
    mnl_attr_put_u8(rules->message, NFTA_REJECT_ICMP_CODE, ICMP_PORT_UNREACH);
    end_rule(rules);
}

void km_nft_redirect(km_ruleset *rules, uint16_t port) {
    load(rules, NFT_REG_1, &(uint16_t){htons(port)}, sizeof port);
    begin_expression(rules, "redir");
    put_number(rules, NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
    end_rule(rules);
}

void km_nft_send_to(km_ruleset *rules, uint32_t address, uint16_t port) {
    load(rules, NFT_REG_1, &(uint32_t){htonl(address)}, sizeof address);
    load(rules, NFT_REG_2, &(uint16_t){htons(port)}, sizeof port);
    begin_expression(rules, "nat");
    put_number(rules, NFTA_NAT_TYPE, NFT_NAT_DNAT);
    put_number(rules, NFTA_NAT_FAMILY, NFPROTO_IPV4);
    put_number(rules, NFTA_NAT_REG_ADDR_MIN, NFT_REG_1);
    put_number(rules, NFTA_NAT_REG_PROTO_MIN, NFT_REG_2);
    end_rule(rules);
}
