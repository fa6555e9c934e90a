/* Puts the sandbox's other UDP on record. It has no route out and the kernel refuses it; this only watches.
 */
#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include "base/memory.h"
#include "base/sandbox_network.h"
#include "proxy/inlet.h"
#include "proxy/record.h"

enum { HEADERS_BYTES = 60 + sizeof(struct udphdr), V4_DESTINATION_AT = 16, V6_DESTINATION_AT = 24 };

typedef struct {
    uint32_t dropped; /* by the kernel, while the socket's queue was full */
} observer;

#define LOAD(size, at) BPF_STMT(BPF_LD | (size) | BPF_ABS, (uint32_t)(SKF_NET_OFF + (at)))
#define IF_EQUAL(value, skip_if_so, skip_if_not)                                                             \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, skip_if_so, skip_if_not)
#define KEEP BPF_STMT(BPF_RET | BPF_K, HEADERS_BYTES)
#define IGNORE BPF_STMT(BPF_RET | BPF_K, 0)

/* What the sandbox sends to itself is its own business, and must not wake the proxy. */
static const struct sock_filter outward_v4[] = {
    LOAD(BPF_B, V4_DESTINATION_AT),
    IF_EQUAL(127, 3, 0),
    LOAD(BPF_W, V4_DESTINATION_AT),
    IF_EQUAL(KM_SANDBOX_ADDRESS, 1, 0),
    KEEP,
    IGNORE,
};
static const struct sock_filter outward_v6[] = {
    LOAD(BPF_W, V6_DESTINATION_AT),
    IF_EQUAL(0, 0, 6),
    LOAD(BPF_W, V6_DESTINATION_AT + 4),
    IF_EQUAL(0, 0, 4),
    LOAD(BPF_W, V6_DESTINATION_AT + 8),
    IF_EQUAL(0, 0, 2),
    LOAD(BPF_W, V6_DESTINATION_AT + 12),
    IF_EQUAL(1, 1, 0),
    KEEP,
    IGNORE,
};

/* A guest's datagrams are refused before a raw socket would see them, so these are read off its link. */
static const struct sock_filter from_guest[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_IFINDEX)),
    IF_EQUAL(KM_LOOPBACK_INDEX, 8, 0),
    LOAD(BPF_B, (int)offsetof(struct iphdr, protocol)),
    IF_EQUAL(IPPROTO_UDP, 0, 6),
    LOAD(BPF_H, (int)offsetof(struct iphdr, frag_off)),
    BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, IP_OFFMASK, 4, 0),
    BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0), /* the IP header's length */
    BPF_STMT(BPF_LD | BPF_H | BPF_IND, offsetof(struct udphdr, dest)),
    IF_EQUAL(KM_DNS_PORT, 1, 0),
    KEEP,
    IGNORE,
};

#define PROGRAM(code) ((struct sock_fprog){KM_COUNT(code), (struct sock_filter *)(code)})

static uint32_t count_dropped(const km_inlet *inlet) {
    uint32_t counters[SK_MEMINFO_VARS] = {0};
    getsockopt(inlet->fd, SOL_SOCKET, SO_MEMINFO, counters, &(socklen_t){sizeof counters});
    return counters[SK_MEMINFO_DROPS];
}

/* An attached namespace is in use already, and until now the socket had no filter. */
static void forget_the_past(km_inlet *inlet) {
    enum { MAX_QUEUED = 8192 };
    for (size_t i = 0; i < MAX_QUEUED && recv(inlet->fd, NULL, 0, MSG_DONTWAIT) >= 0; i++)
        continue;
    observer *state = inlet->state = KM_NEW(observer);
    state->dropped = count_dropped(inlet);
}

static KM_RESULT prepare(km_inlet *inlet, km_error *err) {
    bool is_v6 = inlet->family == AF_INET6;
    struct sock_fprog program = inlet->role->is_packet ? PROGRAM(from_guest)
                                : is_v6                ? PROGRAM(outward_v6)
                                                       : PROGRAM(outward_v4);
    int on = 1;
    if (setsockopt(inlet->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) < 0 ||
        (is_v6 && setsockopt(inlet->fd, SOL_IPV6, IPV6_RECVPKTINFO, &on, sizeof on) < 0))
        return km_fail_errno(err, "cannot watch the sandbox's UDP");
    forget_the_past(inlet);
    return KM_OK;
}

static void record(km_run *run, const km_address *address, uint16_t port) {
    km_host host;
    km_names_host(run->names, address, &host);
    km_verdict verdict;
    km_decide_name(run->task, &host, &verdict);
    if (verdict.code != KM_E_METADATA)
        km_verdict_deny(&verdict, KM_E_PROTOCOL_NOT_ALLOWED, "UDP is not allowed, apart from DNS");
    km_run_record_decision(run, "connect", &verdict);
    km_record_word(run->chain, "protocol", "udp");
    km_run_record_target(run, &host, port);
    km_run_commit(run, NULL);
    km_run_count_denial(run, &(km_denial){.verdict = &verdict, .host = &host, .port = port});
}

/* An IPv4 socket gives the IP header; an IPv6 one starts after it, and gives the destination aside. */
static km_slice split_off_destination(const km_inlet *inlet, km_slice packet, const struct cmsghdr *aside,
                                      km_address *destination) {
    if (inlet->family == AF_INET6 && aside != NULL && aside->cmsg_type == IPV6_PKTINFO) {
        memcpy(destination->bytes, CMSG_DATA(aside), sizeof destination->bytes);
        return packet;
    }
    struct iphdr header;
    if (inlet->family == AF_INET6 || packet.len < sizeof header)
        return (km_slice){0};
    memcpy(&header, packet.ptr, sizeof header);
    *destination = km_address_from_v4(ntohl(header.daddr));
    return km_slice_skip(packet, 4 * (size_t)header.ihl);
}

static bool take_one(km_inlet *inlet) {
    char bytes[HEADERS_BYTES];
    _Alignas(struct cmsghdr) char aside[CMSG_SPACE(sizeof(struct in6_pktinfo))];
    struct iovec space = {bytes, sizeof bytes};
    struct msghdr message = {
        .msg_iov = &space, .msg_iovlen = 1, .msg_control = aside, .msg_controllen = sizeof aside};
    ssize_t len = recvmsg(inlet->fd, &message, 0);
    if (len < 0)
        return false;
    km_address destination;
    km_slice udp =
        split_off_destination(inlet, (km_slice){bytes, (size_t)len}, CMSG_FIRSTHDR(&message), &destination);
    struct udphdr header;
    if (udp.len < sizeof header)
        return true;
    memcpy(&header, udp.ptr, sizeof header);
    bool is_proxys_answer = !inlet->role->is_packet && ntohs(header.source) == KM_SANDBOX_PROXY_PORT;
    if (!is_proxys_answer)
        record(inlet->run, &destination, ntohs(header.dest));
    return true;
}

static void record_dropped(km_inlet *inlet) {
    observer *state = inlet->state;
    uint32_t dropped = count_dropped(inlet);
    if (dropped == state->dropped)
        return;
    km_verdict verdict;
    km_verdict_deny(&verdict, KM_E_PROTOCOL_NOT_ALLOWED, "UDP is not allowed; these came too fast to list");
    km_run_record_decision(inlet->run, "connect", &verdict);
    km_record_word(inlet->run->chain, "protocol", "udp");
    km_record_number(inlet->run->chain, "count", dropped - state->dropped);
    km_run_commit(inlet->run, NULL);
    state->dropped = dropped;
}

static bool take_batch(km_inlet *inlet) {
    size_t taken = 0;
    while (taken < KM_INLET_BATCH && take_one(inlet))
        taken++;
    record_dropped(inlet);
    return taken == KM_INLET_BATCH;
}

const km_inlet_role km_inlet_stray = {"stray", SOCK_RAW, false, prepare, take_batch, NULL};
const km_inlet_role km_inlet_tap = {"tap", SOCK_DGRAM, true, prepare, take_batch, NULL};
