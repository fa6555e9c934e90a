/* One nftables transaction, built in the order in which `nft list ruleset` would show it. */
#pragma once

#include <netinet/in.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include "sandbox/network/netlink.h"

/* Start from all zeroes. */
typedef struct {
    km_netlink_batch batch;
    uint8_t family;
    const char *table, *chain;
    struct nlmsghdr *message;
    struct nlattr *open[5]; /* the nested attributes that are being filled */
    size_t depth;
} km_ruleset;

typedef enum {
    KM_TABLE_NEW,       /* the transaction fails if there is one of its name */
    KM_TABLE_OWNED,     /* the same, but only the socket that made it can change it, and it goes with that */
    KM_TABLE_REPLACING, /* it takes the place of one of its name */
} km_table_kind;

enum { KM_PRIORITY_NAT = -100, KM_PRIORITY_FILTER = 0 };

typedef struct {
    const char *name, *type;
    enum nf_inet_hooks number;
    int priority;
    uint32_t otherwise; /* NF_ACCEPT or NF_DROP */
} km_hook;

/* `family` is AF_INET or AF_INET6. */
void km_ruleset_add_table(km_ruleset *rules, int family, const char *name, km_table_kind kind);
void km_ruleset_add_chain(km_ruleset *rules, const km_hook *hook);
/* All of it takes effect, or none. Returns 0, or -1 with errno set. */
int km_ruleset_commit(km_ruleset *rules, int kernel);

/* A rule is a beginning, any matches, and one action. Addresses and ports are in host order. */
void km_nft_begin(km_ruleset *rules);

void km_nft_match_protocol(km_ruleset *rules, uint8_t protocol);
void km_nft_match_port(km_ruleset *rules, uint8_t protocol, uint16_t port);
/* The first `len` bytes of the address, as they are on the wire. */
void km_nft_match_destination(km_ruleset *rules, const void *prefix, uint32_t len);
/* `way` is NFT_META_IIF or NFT_META_OIF. */
void km_nft_match_link(km_ruleset *rules, enum nft_meta_keys way, uint32_t index);
/* The packet answers one that came the other way. */
void km_nft_match_reply(km_ruleset *rules);

void km_nft_accept(km_ruleset *rules);
void km_nft_redirect(km_ruleset *rules, uint16_t port);
/* These two are for IPv4. */
void km_nft_reject(km_ruleset *rules);
void km_nft_send_to(km_ruleset *rules, uint32_t address, uint16_t port);
