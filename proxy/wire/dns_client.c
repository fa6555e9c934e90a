#include "proxy/wire/dns_client.h"

#define CARES_NO_DEPRECATED /* what replaces these calls is not in Debian 12 */
#include <ares.h>
#include <arpa/nameser.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"

enum { FIRST_TIMEOUT_MS = 2000, TRIES = 2 };

typedef struct dns_socket {
    km_dns_client *client;
    int fd;
    km_watch *watch;
    struct dns_socket *next;
} dns_socket;

struct km_dns_client {
    km_loop *loop;
    ares_channel channel;
    km_timer *timer;
    dns_socket *sockets;
};

static void schedule_timeout(km_dns_client *client) {
    struct timeval space;
    const struct timeval *wait = ares_timeout(client->channel, NULL, &space);
    if (wait != NULL)
        km_timer_start(client->timer, (uint64_t)wait->tv_sec * 1000 + (uint64_t)wait->tv_usec / 1000 + 1);
    else
        km_timer_stop(client->timer);
}

static void on_timeout(void *owner) {
    km_dns_client *client = owner;
    ares_process_fd(client->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    schedule_timeout(client);
}

static void on_socket_ready(void *owner, int events) {
    const dns_socket *socket = owner;
    km_dns_client *client = socket->client; /* processing may free the socket */
    ares_process_fd(client->channel, events & UV_READABLE ? socket->fd : ARES_SOCKET_BAD,
                    events & UV_WRITABLE ? socket->fd : ARES_SOCKET_BAD);
    schedule_timeout(client);
}

static dns_socket *socket_for(km_dns_client *client, int fd) {
    dns_socket *socket = NULL;
    LL_SEARCH_SCALAR(client->sockets, socket, fd, fd);
    if (socket == NULL) {
        socket = KM_NEW(dns_socket);
        *socket = (dns_socket){client, fd, km_watch_new(client->loop, fd, on_socket_ready, socket), NULL};
        LL_PREPEND(client->sockets, socket);
    }
    return socket;
}

static void on_socket_state(void *owner, ares_socket_t fd, int wants_read, int wants_write) {
    km_dns_client *client = owner;
    dns_socket *socket = socket_for(client, fd);
    if (!wants_read && !wants_write) {
        km_watch_free(socket->watch);
        LL_DELETE(client->sockets, socket);
        free(socket);
    } else if (socket->watch != NULL) { /* without one, its questions time out */
        km_watch_set(socket->watch, (wants_read ? UV_READABLE : 0) | (wants_write ? UV_WRITABLE : 0));
    }
}

static int set_servers(ares_channel channel, const km_resolver_settings *settings) {
    struct ares_addr_port_node nodes[KM_ADDRESSES_MAX] = {0};
    for (size_t i = 0; i < settings->servers.count; i++) {
        const km_address *address = &settings->servers.items[i];
        nodes[i].family = km_address_is_v4(address) ? AF_INET : AF_INET6;
        if (nodes[i].family == AF_INET)
            nodes[i].addr.addr4.s_addr = htonl(km_address_to_v4(address));
        else
            memcpy(&nodes[i].addr.addr6, address->bytes, sizeof address->bytes);
        nodes[i].udp_port = nodes[i].tcp_port = settings->ports[i];
        nodes[i].next = i + 1 < settings->servers.count ? &nodes[i + 1] : NULL;
    }
    return ares_set_servers_ports(channel, nodes);
}

KM_RESULT km_dns_client_new(km_loop *loop, const km_resolver_settings *settings, km_dns_client **out,
                            km_error *err) {
    km_dns_client *client = KM_NEW(km_dns_client);
    client->loop = loop;
    client->timer = km_timer_new(loop, on_timeout, client);
    struct ares_options options = {.flags = ARES_FLAG_NOALIASES,
                                   .timeout = FIRST_TIMEOUT_MS,
                                   .tries = TRIES,
                                   .domains = settings->search.items,
                                   .ndomains = (int)settings->search.count,
                                   .sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = client};
    int status = ares_init_options(&client->channel, &options,
                                   ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_DOMAINS |
                                       ARES_OPT_SOCK_STATE_CB);
    if (status == ARES_SUCCESS)
        status = set_servers(client->channel, settings);
    if (status != ARES_SUCCESS) {
        km_dns_client_free(client);
        return km_fail(err, KM_E_UPSTREAM_DNS, "cannot start the resolver: %s", ares_strerror(status));
    }
    *out = client;
    return KM_OK;
}

void km_dns_client_free(km_dns_client *client) {
    if (client == NULL)
        return;
    if (client->channel != NULL)
        ares_destroy(client->channel);
    km_timer_free(client->timer);
    free(client);
}

static void add_record(km_dns_result *result, const km_address *address, int ttl_seconds) {
    km_addresses_add(&result->addresses, address);
    result->ttl_seconds = KM_MIN(result->ttl_seconds, (uint32_t)KM_MAX(ttl_seconds, 0));
}

static int read_v4_records(const unsigned char *reply, int len, km_dns_result *result) {
    struct ares_addrttl records[KM_ADDRESSES_MAX];
    int count = KM_ADDRESSES_MAX;
    int status = ares_parse_a_reply(reply, len, NULL, records, &count);
    for (int i = 0; status == ARES_SUCCESS && i < count; i++) {
        km_address address = km_address_from_v4(ntohl(records[i].ipaddr.s_addr));
        add_record(result, &address, records[i].ttl);
    }
    return status;
}

static int read_v6_records(const unsigned char *reply, int len, km_dns_result *result) {
    struct ares_addr6ttl records[KM_ADDRESSES_MAX];
    int count = KM_ADDRESSES_MAX;
    int status = ares_parse_aaaa_reply(reply, len, NULL, records, &count);
    for (int i = 0; status == ARES_SUCCESS && i < count; i++) {
        km_address address;
        memcpy(address.bytes, &records[i].ip6addr, sizeof address.bytes);
        add_record(result, &address, records[i].ttl);
    }
    return status;
}

static void on_reply(void *asker, int status, int timeouts, unsigned char *reply, int len) {
    (void)timeouts;
    km_dns_question *question = asker;
    km_dns_result result = {.ttl_seconds = UINT32_MAX};
    if (status == ARES_SUCCESS)
        status = (question->wants_v6 ? read_v6_records : read_v4_records)(reply, len, &result);
    if (result.addresses.count == 0)
        result.failure = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
    question->on_result(question, &result);
}

/* A name with a dot is asked as it stands: a search domain must not stand in for a host that was allowed. */
void km_dns_ask(km_dns_client *client, const km_host *host, km_dns_question *question) {
    (km_slice_has(km_host_slice(host), '.') ? ares_query : ares_search)(
        client->channel, host->text, ns_c_in, question->wants_v6 ? ns_t_aaaa : ns_t_a, on_reply, question);
    schedule_timeout(client);
}
