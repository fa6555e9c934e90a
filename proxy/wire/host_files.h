/* Reads the machine's resolv.conf and hosts file, from bytes: the proxy can open neither. */
#pragma once

#include "base/host.h"
#include "base/strings.h"
#include "proxy/wire/addresses.h"

typedef struct {
    km_addresses servers;
    uint16_t ports[KM_ADDRESSES_MAX];
    km_strings search;
} km_resolver_settings;

/* With no server named it is the loopback's, as for the C library. */
void km_resolv_conf_parse(km_slice text, km_resolver_settings *out);
void km_resolver_settings_drop(km_resolver_settings *settings);

/* Adds every address that the hosts file gives for `host`. */
void km_hosts_file_find(km_slice text, const km_host *host, km_addresses *out);
