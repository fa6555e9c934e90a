#include "rules/parse/hosts.h"

#include <libpsl.h>

#include "rules/guard.h"
#include "rules/parse/values.h"

/* The mistakes that have a better answer than "not a host name". A URL may hold a password, so none quotes.
 */
static const char *known_mistake(km_slice text) {
    km_range range;
    if (km_slice_contains(text, KM_SLICE("://")) || km_slice_has(text, '@'))
        return "expected a host, not a URL: write only its name, as in example.com or example.com:8443";
    if (km_slice_has(text, '/') && km_range_parse(text, &range))
        return "expected one host, not a range: each address needs a rule, and ranges go under 'private'";
    if (km_slice_has(text, '/'))
        return "a host has no slash; a rule's paths go under 'paths'";
    if (!km_is_ascii(text))
        return "this host has a character outside ASCII: write an international name in its xn-- form, and "
               "use plain quotes and spaces";
    if (km_slice_has(text, ' ') || km_slice_has(text, ','))
        return "this host has a space or a comma; give each host an entry of its own";
    if (km_slice_has(text, '*'))
        return "a * stands only for the start of a name, as in \"*.example.com\", or alone";
    if (km_slice_starts(text, KM_SLICE(".")))
        return "a host doesn't start with a dot; its subdomains are written \"*.example.com\"";
    return NULL;
}

/* Takes a final :PORT off `text`. An IPv6 address can have one only after brackets. */
static KM_RESULT split_port(km_slice *text, uint16_t *port, km_error *err) {
    const char *colon = text->len > 0 ? memrchr(text->ptr, ':', text->len) : NULL;
    if (colon == NULL)
        return KM_OK;
    km_slice host = km_slice_take(*text, (size_t)(colon - text->ptr));
    if (km_slice_has(host, ':') && !km_slice_ends(host, KM_SLICE("]")))
        return KM_OK;
    KM_TRY(km_parse_port(km_slice_skip(*text, host.len + 1), port, err));
    *text = host;
    return KM_OK;
}

/* "10.1" and "010.0.0.1" are addresses, but seldom the ones that their writer meant. */
static KM_RESULT check_literal(km_slice text, const km_host *host, bool is_wildcard, km_error *err) {
    km_address usual;
    if (is_wildcard)
        return km_fail(err, KM_E_POLICY, "an address has no subdomains, so it takes no *");
    if (km_slice_has(text, ':') || km_address_parse(text, &usual))
        return KM_OK;
    return km_fail(err, KM_E_POLICY,
                   "'%.*s' reads as the address %s; write an address as four decimal numbers",
                   KM_QUOTED(text), host->text);
}

KM_RESULT km_parse_host_pattern(km_arena *arena, km_slice text, km_host_pattern *out, km_error *err) {
    bool is_any = km_slice_eq(text, KM_SLICE("*")) || km_slice_starts(text, KM_SLICE("*:"));
    bool is_wildcard = is_any || km_slice_starts(text, KM_SLICE("*."));
    km_slice name = km_slice_skip(text, is_any ? 1 : is_wildcard ? 2 : 0);
    const char *mistake = known_mistake(name);
    if (mistake != NULL)
        return km_fail(err, KM_E_POLICY, "%s", mistake);
    *out = (km_host_pattern){
        .name = KM_SLICE(""), .covers_itself = !is_wildcard, .covers_subdomains = is_wildcard};
    KM_TRY(split_port(&name, &out->port, err));
    if (is_any && name.len == 0)
        return KM_OK;
    km_host host;
    if (!km_host_parse(name, &host))
        return km_fail(
            err, KM_E_POLICY,
            "'%.*s' is not an address or a host name (labels of 1 to 63 letters, digits, '-' and '_')",
            KM_QUOTED(text));
    if (host.is_literal)
        KM_TRY(check_literal(name, &host, is_wildcard, err));
    out->name = km_slice_of(km_arena_text(arena, km_host_slice(&host)));
    out->is_literal = host.is_literal;
    return KM_OK;
}

KM_RESULT km_refuse_metadata(km_slice name, km_error *err) {
    km_host host;
    if (km_host_parse(name, &host) && km_host_is_metadata(&host))
        return km_fail(err, KM_E_POLICY, "%s is a cloud metadata service, which can never be allowed",
                       host.text);
    return KM_OK;
}

KM_RESULT km_refuse_public_suffix(const km_host_pattern *pattern, const char *advice, km_error *err) {
    if (!pattern->covers_subdomains || pattern->name.len == 0)
        return KM_OK;
    /* The list that is compiled into the library: nothing is loaded, and every process has the same one. */
    const psl_ctx_t *suffixes = psl_builtin();
    if (suffixes == NULL)
        return km_fail(err, KM_E_POLICY,
                       "subdomains can't be checked, as this libpsl was built without its list");
    /* Without the list's default rule, an unlisted single label such as "ollama" is an ordinary host. */
    if (psl_is_public_suffix2(suffixes, pattern->name.ptr, PSL_TYPE_ANY | PSL_TYPE_NO_STAR_RULE))
        return km_fail(err, KM_E_POLICY, "%s is a public suffix, so anyone can own a subdomain of it; %s",
                       pattern->name.ptr, advice);
    return KM_OK;
}
