/* What the launcher, which builds a sandbox's network, and the proxy, which serves it, agree on. */
#pragma once

/* 192.0.0.8, the address reserved for a host that has none (RFC 7600). */
#define KM_SANDBOX_ADDRESS 0xc0000008U

/* Everything is redirected to this port on the sandbox's loopback. As it is the DNS port, connecting to
 * the listener directly is just a DNS connection, and no unprivileged program can take the port over. */
enum { KM_DNS_PORT = 53, KM_SANDBOX_PROXY_PORT = KM_DNS_PORT };

/* The same in every network namespace. */
enum { KM_LOOPBACK_INDEX = 1 };
