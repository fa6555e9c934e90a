/* Hosts and paths: each host has one usual form, and no spelling of either gets past a rule.
 * The input is an authority, a space and a path. */
#include <netdb.h>

#include "base/text.h"
#include "rules/decide.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/proxy/split.h"

enum { SERVER_COUNT = 8, MAX_HABITS = 8 };

static const km_slice policy_text =
    KM_SLICE_INIT("version: 1\n"
                  "tasks:\n"
                  "  default:\n"
                  "    allow: ['*', 203.0.113.8, 203.0.113.9]\n"
                  "    deny: [denied.test, 203.0.113.9, {host: a.test, paths: ['/admin/**', /a/b]}]\n"
                  "  narrow:\n"
                  "    allow: [{host: a.test, paths: ['/public/**']}]\n");

static bool is_allowed(const char *task_name, const km_host *host, km_slice path) {
    static const km_policy *policy;
    const km_task *task = NULL;
    km_error err;
    km_policy_file file = {policy_text, "p.yaml", "/p.yaml", NULL};
    REQUIRE(policy != NULL || !km_failed(km_policy_parse(&file, NULL, &policy, &err)));
    REQUIRE(!km_failed(km_policy_task(policy, task_name, &task, &err)));
    km_verdict verdict;
    km_decide_request(task,
                      &(km_request_facts){
                          .host = host, .port = 443, .is_tls = true, .method = KM_SLICE("GET"), .path = path},
                      &verdict);
    REQUIRE((verdict.decision == KM_ALLOW) == (verdict.code == KM_E_NONE));
    return verdict.decision == KM_ALLOW;
}

static void require_parses_to(km_slice text, const km_host *host, uint16_t port) {
    km_host again;
    uint16_t port_again = 0;
    REQUIRE(km_authority_parse(text, &again, &port_again) && port_again == port);
    REQUIRE(km_host_eq(&again, host) && again.is_literal == host->is_literal &&
            km_address_eq(&again.address, &host->address));
}

/* What the C library takes for an address is that address here too. It looks nothing up. */
static void check_against_libc(km_slice text, const km_host *host) {
    KM_AUTO(km_buffer_drop) km_buffer terminated = {0};
    km_buffer_add(&terminated, text);
    struct addrinfo *found = NULL;
    if (getaddrinfo(km_buffer_text(&terminated), NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST},
                    &found) != 0)
        return;
    km_address address;
    REQUIRE(km_sockaddr_split(found->ai_addr, &address, NULL));
    REQUIRE(host->is_literal && km_address_eq(&address, &host->address));
    freeaddrinfo(found);
}

static void check_host(km_slice text, uint64_t seed) {
    km_host host;
    uint16_t port = 0;
    if (km_host_parse(text, &host))
        check_against_libc(text, &host);
    if (!km_authority_parse(text, &host, &port))
        return;
    REQUIRE(strlen(host.text) == host.len);
    check_against_libc(km_host_slice(&host), &host);
    KM_AUTO(km_buffer_drop) km_buffer spelling = {0};
    km_authority_format(&host, port, &spelling);
    require_parses_to(km_buffer_slice(&spelling), &host, port);
    km_buffer_clear(&spelling);
    for (size_t i = 0; i < text.len; i++)
        km_buffer_add_byte(&spelling, rig_any_case(&seed, text.ptr[i]));
    require_parses_to(km_buffer_slice(&spelling), &host, port);

    km_slice name = km_slice_cut(&text, ':');
    while (km_slice_ends(name, KM_SLICE(".")))
        name.len--;
    km_slice tail = km_slice_skip(name, name.len - KM_MIN(name.len, strlen(".denied.test")));
    bool is_denied_name = km_slice_eq_nocase(tail, KM_SLICE("denied.test")) ||
                          km_slice_eq_nocase(tail, KM_SLICE(".denied.test"));
    if (is_denied_name || host.is_literal)
        REQUIRE(is_allowed(NULL, &host, KM_SLICE("/")) == (strcmp(host.text, "203.0.113.8") == 0));
}

/* What servers are known to do to a path. Each takes some of `rest`, and adds what becomes of it. */
typedef void habit(km_slice *rest, km_buffer *out);

static void decode(km_slice *rest, km_buffer *out) {
    bool is_escape = rest->len >= 3 && rest->ptr[0] == '%' && km_hex_value(rest->ptr[1]) >= 0 &&
                     km_hex_value(rest->ptr[2]) >= 0;
    km_buffer_add_byte(
        out, (char)(is_escape ? km_hex_value(rest->ptr[1]) * 16 + km_hex_value(rest->ptr[2]) : rest->ptr[0]));
    *rest = km_slice_skip(*rest, is_escape ? 3 : 1);
}

static void fold_case(km_slice *rest, km_buffer *out) {
    km_buffer_add_byte(out, km_ascii_lower((char)fuzz_take_byte(rest)));
}

static void turn_backslashes(km_slice *rest, km_buffer *out) {
    uint8_t byte = fuzz_take_byte(rest);
    km_buffer_add_byte(out, (char)(byte == '\\' ? '/' : byte));
}

static void drop_query(km_slice *rest, km_buffer *out) {
    km_slice path = km_slice_cut(rest, '?');
    km_buffer_add(out, km_slice_cut(&path, '#'));
    rest->len = 0;
}

/* Without the slash that `rest` starts with. */
static km_slice take_segment(km_slice *rest) {
    km_slice after = km_slice_skip(*rest, 1);
    km_slice segment = km_slice_cut(&after, '/');
    *rest = km_slice_skip(*rest, 1 + segment.len);
    return segment;
}

static void add_segment(km_buffer *out, km_slice segment) {
    km_buffer_add_byte(out, '/');
    km_buffer_add(out, segment);
}

static void drop_parameters(km_slice *rest, km_buffer *out) {
    km_slice segment = take_segment(rest);
    add_segment(out, km_slice_cut(&segment, ';'));
}

static void trim_as_windows(km_slice *rest, km_buffer *out) {
    km_slice segment = take_segment(rest);
    while (km_slice_ends(segment, KM_SLICE(".")) || km_slice_ends(segment, KM_SLICE(" ")))
        segment.len--;
    add_segment(out, segment);
}

static void resolve_dots_and_slashes(km_slice *rest, km_buffer *out) {
    km_slice segment = take_segment(rest);
    if (km_slice_eq(segment, KM_SLICE(".."))) {
        const char *text = km_buffer_text(out);
        const char *slash = memrchr(text, '/', km_buffer_len(out));
        km_buffer_truncate(out, slash != NULL ? (size_t)(slash - text) : 0);
    } else if (segment.len > 0 && !km_slice_eq(segment, KM_SLICE("."))) {
        add_segment(out, segment);
    }
}

static void apply(habit *what, km_buffer *path) {
    KM_AUTO(km_buffer_drop) km_buffer before = *path;
    *path = (km_buffer){0};
    for (km_slice rest = km_buffer_slice(&before); rest.len > 0;)
        what(&rest, path);
}

/* Reads `path` as some chain of servers would, with a final slash. Rules take it that one of them decodes. */
static void read_as_a_server(km_slice path, uint64_t *seed, km_buffer *out) {
    static habit *const habits[] = {decode,          fold_case,       turn_backslashes,        drop_query,
                                    drop_parameters, trim_as_windows, resolve_dots_and_slashes};
    size_t count = 1 + rig_random(seed, MAX_HABITS);
    size_t decoder = rig_random(seed, count);
    km_buffer_add(out, path);
    for (size_t i = 0; i < count; i++)
        apply(i == decoder ? decode : RIG_PICK(seed, habits), out);
    km_buffer_add_byte(out, '/');
}

static void check_path(km_slice path, uint64_t seed) {
    km_host host;
    REQUIRE(km_host_parse(KM_SLICE("a.test"), &host));
    bool passes_deny = is_allowed(NULL, &host, path);
    bool passes_allow = is_allowed("narrow", &host, path);
    for (size_t i = 0; i < SERVER_COUNT && km_slice_starts(path, KM_SLICE("/")); i++) {
        KM_AUTO(km_buffer_drop) km_buffer reading = {0};
        read_as_a_server(path, &seed, &reading);
        km_slice read = km_buffer_slice(&reading);
        REQUIRE(!passes_deny ||
                !(km_slice_starts(read, KM_SLICE("/admin/")) || km_slice_eq(read, KM_SLICE("/a/b/"))));
        REQUIRE(!passes_allow || km_slice_starts(read, KM_SLICE("/public/")));
    }
}

static void check(km_slice input) {
    uint64_t seed = fuzz_seed_of(input);
    check_host(km_slice_cut(&input, ' '), seed);
    check_path(input, seed);
}

FUZZ(check)
