#include "proxy/wire/host_files.h"

enum { DNS_PORT = 53 };

static km_slice next_line(km_slice *text) {
    km_slice line = km_slice_cut(text, '\n');
    return km_slice_cut(&line, '#');
}

static void add_server(km_resolver_settings *settings, km_slice text) {
    km_address address;
    if (settings->servers.count == KM_ADDRESSES_MAX || !km_address_parse(text, &address))
        return;
    settings->ports[settings->servers.count] = DNS_PORT;
    km_addresses_add(&settings->servers, &address);
}

static void set_search(km_resolver_settings *settings, km_slice words) {
    km_strings_drop(&settings->search);
    for (km_slice word = km_slice_word(&words); word.len > 0; word = km_slice_word(&words)) {
        km_host domain;
        if (km_host_parse(word, &domain))
            km_strings_add(&settings->search, km_host_slice(&domain));
    }
}

void km_resolv_conf_parse(km_slice text, km_resolver_settings *out) {
    while (text.len > 0) {
        km_slice line = next_line(&text);
        km_slice keyword = km_slice_word(&line);
        if (km_slice_eq(keyword, KM_SLICE("nameserver")))
            add_server(out, km_slice_word(&line));
        else if (km_slice_eq(keyword, KM_SLICE("search")) || km_slice_eq(keyword, KM_SLICE("domain")))
            set_search(out, line);
    }
    if (out->servers.count == 0)
        add_server(out, KM_SLICE("127.0.0.1"));
}

void km_resolver_settings_drop(km_resolver_settings *settings) {
    km_strings_drop(&settings->search);
}

static bool names_include(km_slice names, const km_host *host) {
    for (km_slice name = km_slice_word(&names); name.len > 0; name = km_slice_word(&names))
        if (km_slice_eq_nocase(name, km_host_slice(host)))
            return true;
    return false;
}

void km_hosts_file_find(km_slice text, const km_host *host, km_addresses *out) {
    while (text.len > 0) {
        km_slice line = next_line(&text);
        km_slice address_text = km_slice_word(&line);
        km_address address;
        if (names_include(line, host) && km_address_parse(address_text, &address))
            km_addresses_add(out, &address);
    }
}
