#include "rules/guard.h"

#include "rules/host_pattern.h"

/* clang-format off */
#define V4(bits, ...) {{{[10] = 0xff, 0xff, __VA_ARGS__}}, 96 + (bits)}
#define GROUP(g) (g) >> 8, (g) & 0xff
#define V6(bits, a, b, c, d, e, f, g, h) \
    {{{GROUP(a), GROUP(b), GROUP(c), GROUP(d), GROUP(e), GROUP(f), GROUP(g), GROUP(h)}}, bits}
/* clang-format on */

static const km_slice metadata_names[] = {
    KM_SLICE_INIT("metadata.google.internal"),
    KM_SLICE_INIT("metadata.goog"),
    KM_SLICE_INIT("metadata.azure.internal"),
};

static const km_range metadata_ranges[] = {
    V4(16, 169, 254), /* all of it, as clouds differ in which address they use */
    V4(32, 100, 100, 100, 200),
    V4(32, 192, 0, 0, 192),
    V4(32, 168, 63, 129, 16),
    V6(32, 0xfd00, 0xec2, 0, 0, 0, 0, 0, 0),
    V6(128, 0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254),
    V6(128, 0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe),
    V6(128, 0xfd00, 0x42, 0, 0, 0, 0, 0, 0x42),
    V6(128, 0xfd00, 0xa9fe, 0xa9fe, 0, 0, 0, 0, 1),
    V6(128, 0xfd00, 0x100, 0, 0, 0, 0, 0x100, 0x200),
};

static const km_range private_ranges[] = {
    V4(8, 0),                           /* "this network": 0.0.0.0 reaches loopback */
    V4(8, 10),                          /* private */
    V4(10, 100, 64),                    /* carrier-grade NAT */
    V4(8, 127),                         /* loopback */
    V4(12, 172, 16),                    /* private */
    V4(24, 192, 0, 0),                  /* protocol assignments */
    V4(16, 192, 168),                   /* private */
    V4(15, 198, 18),                    /* benchmarking */
    V4(3, 224),                         /* multicast, reserved and broadcast */
    V6(127, 0, 0, 0, 0, 0, 0, 0, 0),    /* unspecified and loopback */
    V6(7, 0xfc00, 0, 0, 0, 0, 0, 0, 0), /* unique local */
    V6(9, 0xfe80, 0, 0, 0, 0, 0, 0, 0), /* link-local and site-local */
    V6(8, 0xff00, 0, 0, 0, 0, 0, 0, 0), /* multicast */
};

/* Public even on one of the machine's own interfaces, so that mock origins can take them. */
static const km_range documentation_ranges[] = {
    V4(24, 192, 0, 2),
    V4(24, 198, 51, 100),
    V4(24, 203, 0, 113),
    V6(32, 0x2001, 0xdb8, 0, 0, 0, 0, 0, 0),
};

/* A kind of IPv6 address that a tunnel or translator delivers to the IPv4 address inside it. */
typedef struct {
    km_range range;
    uint8_t offsets[4];
    bool is_inverted;
    bool is_guess; /* the address doesn't say which of several layouts its network uses */
} embedding;

#define LOCAL_NAT64 V6(48, 0x64, 0xff9b, 1, 0, 0, 0, 0, 0)
#define TEREDO V6(32, 0x2001, 0, 0, 0, 0, 0, 0, 0)

static const embedding embeddings[] = {
    {V6(96, 0, 0, 0, 0, 0, 0, 0, 0), .offsets = {12, 13, 14, 15}},         /* compatible */
    {V6(96, 0, 0, 0, 0, 0xffff, 0, 0, 0), .offsets = {12, 13, 14, 15}},    /* translated */
    {V6(96, 0x64, 0xff9b, 0, 0, 0, 0, 0, 0), .offsets = {12, 13, 14, 15}}, /* NAT64 */
    {V6(16, 0x2002, 0, 0, 0, 0, 0, 0, 0), .offsets = {2, 3, 4, 5}},        /* 6to4 */
    {TEREDO, .offsets = {4, 5, 6, 7}},                                     /* its server */
    {TEREDO, .offsets = {12, 13, 14, 15}, .is_inverted = true},            /* its client */
    {LOCAL_NAT64, .offsets = {6, 7, 9, 10}, .is_guess = true},             /* under a /48 */
    {LOCAL_NAT64, .offsets = {7, 9, 10, 11}, .is_guess = true},            /* under a /56 */
    {LOCAL_NAT64, .offsets = {9, 10, 11, 12}, .is_guess = true},           /* under a /64 */
    {LOCAL_NAT64, .offsets = {12, 13, 14, 15}, .is_guess = true},          /* under a /96 */
};

/* Everywhere that a packet for one address may end up. */
typedef struct {
    km_address items[1 + KM_COUNT(embeddings)];
    size_t count;
} destinations;

static bool is_in(const km_range *ranges, size_t count, const km_address *address) {
    for (size_t i = 0; i < count; i++)
        if (km_range_has(&ranges[i], address))
            return true;
    return false;
}

static uint32_t extract(const embedding *layout, const km_address *address) {
    uint32_t number = 0;
    for (size_t i = 0; i < KM_COUNT(layout->offsets); i++)
        number = number << 8 | address->bytes[layout->offsets[i]];
    return layout->is_inverted ? ~number : number;
}

static destinations destinations_of(const km_address *address) {
    static const km_range this_machine = V6(127, 0, 0, 0, 0, 0, 0, 0, 0);
    destinations found = {{*address}, 1};
    if (km_address_is_v4(address) || km_range_has(&this_machine, address))
        return found;
    for (size_t i = 0; i < KM_COUNT(embeddings); i++) {
        uint32_t number = extract(&embeddings[i], address);
        bool is_padding = embeddings[i].is_guess && number >> 24 == 0;
        if (km_range_has(&embeddings[i].range, address) && !is_padding)
            found.items[found.count++] = km_address_from_v4(number);
    }
    return found;
}

bool km_address_is_metadata(const km_address *address) {
    destinations all = destinations_of(address);
    for (size_t i = 0; i < all.count; i++)
        if (is_in(metadata_ranges, KM_COUNT(metadata_ranges), &all.items[i]))
            return true;
    return false;
}

bool km_host_is_metadata(const km_host *host) {
    if (host->is_literal)
        return km_address_is_metadata(&host->address);
    km_slice name = km_host_slice(host);
    for (size_t i = 0; i < KM_COUNT(metadata_names); i++)
        if (km_slice_eq(name, metadata_names[i]) || km_name_is_under(name, metadata_names[i]))
            return true;
    return false;
}

static bool is_private(const km_address *address, km_own_addresses own) {
    for (size_t i = 0; i < own.count; i++)
        if (km_address_eq(&own.items[i], address))
            return !is_in(documentation_ranges, KM_COUNT(documentation_ranges), address);
    return is_in(private_ranges, KM_COUNT(private_ranges), address);
}

bool km_address_is_off_limits(const km_task *task, const km_address *address, km_own_addresses own) {
    destinations all = destinations_of(address);
    for (size_t i = 0; i < all.count; i++)
        if (is_private(&all.items[i], own) &&
            !is_in(task->private_ranges, task->private_count, &all.items[i]))
            return true;
    return false;
}
