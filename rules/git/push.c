#include "rules/git/push.h"

#include "base/text.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64, DATA_BAND = 1, MAX_EXPLAINED_REFS = 20 };

static bool is_ref_component(km_slice part) {
    return part.len > 0 && part.ptr[0] != '.' && !km_slice_ends(part, KM_SLICE(".lock"));
}

bool km_is_ref_name(km_slice name) {
    if (name.len > KM_REF_MAX || !km_slice_starts(name, KM_SLICE("refs/")) ||
        km_slice_ends(name, KM_SLICE("/")) || km_slice_ends(name, KM_SLICE(".")) ||
        km_slice_contains(name, KM_SLICE("..")) || km_slice_contains(name, KM_SLICE("@{")))
        return false;
    for (size_t i = 0; i < name.len; i++)
        if ((uint8_t)name.ptr[i] <= ' ' || km_slice_has(KM_SLICE("~^:?*[\\\x7f"), name.ptr[i]))
            return false;
    while (name.len > 0)
        if (!is_ref_component(km_slice_cut(&name, '/')))
            return false;
    return true;
}

static bool is_hex(km_slice text) {
    for (size_t i = 0; i < text.len; i++)
        if (km_hex_value(text.ptr[i]) < 0)
            return false;
    return true;
}

static bool is_object_id(km_slice text) {
    return (text.len == SHA1_DIGITS || text.len == SHA256_DIGITS) && is_hex(text);
}

static bool is_null_id(km_slice id) {
    while (km_slice_starts(id, KM_SLICE("0")))
        id = km_slice_skip(id, 1);
    return id.len == 0;
}

void km_push_list_fail(km_push_list *list, km_code code, const char *flaw) {
    list->flaw = flaw;
    list->code = code;
    list->is_over = true;
}

static void fail_malformed(km_push_list *list, const char *flaw) {
    km_push_list_fail(list, KM_E_BAD_REQUEST, flaw);
}

static void read_capabilities(km_push_list *list, km_slice text) {
    list->wants_report = km_slice_contains(text, KM_SLICE("report-status"));
    list->wants_side_band = km_slice_contains(text, KM_SLICE("side-band-64k"));
    list->has_options = km_slice_contains(text, KM_SLICE("push-options"));
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < ' ' || text.ptr[i] > '~')
            fail_malformed(list, "its capabilities are not text");
}

static void read_update(km_push_list *list, km_slice line) {
    km_slice old_id = km_slice_cut(&line, ' ');
    km_slice new_id = km_slice_cut(&line, ' ');
    if (!is_object_id(old_id) || !is_hex(new_id) || new_id.len != old_id.len) {
        fail_malformed(list, "it has a line that is no update of a ref");
    } else if (!km_is_ref_name(line)) {
        fail_malformed(list, "it has a ref whose name git doesn't allow, or that is over 1,024 bytes");
    } else {
        km_strings_add(&list->refs, line);
        if (list->deleted == NULL && is_null_id(new_id))
            list->deleted = list->refs.items[list->refs.count - 1];
    }
}

static void read_line(km_push_list *list, km_slice line) {
    const km_slice shallow = KM_SLICE("shallow ");
    line.len -= km_slice_ends(line, KM_SLICE("\n"));
    if (km_slice_starts(line, shallow) && is_object_id(km_slice_skip(line, shallow.len)))
        return;
    if (list->refs.count == 0) {
        km_slice capabilities = line;
        line = km_slice_cut(&capabilities, '\0');
        read_capabilities(list, capabilities);
    }
    if (km_slice_eq(line, KM_SLICE("push-cert")))
        km_push_list_fail(list, KM_E_REQUEST_NOT_ALLOWED, "it is signed; use --no-signed");
    else if (!list->is_over)
        read_update(list, line);
}

/* A server may merge, deploy or skip its checks on an option's word. */
static void close_list(km_push_list *list) {
    list->is_listed = true;
    if (list->has_options)
        km_push_list_fail(list, KM_E_REQUEST_NOT_ALLOWED, "it has push options");
}

static void read_pack_signature(km_push_list *list, km_slice signature) {
    list->is_over = true;
    if (list->refs.count == 0 || !km_slice_eq(signature, KM_SLICE("PACK")))
        fail_malformed(list, "what follows its list of refs is not a pack");
}

static size_t size_in(km_slice packet) {
    size_t size = 0;
    for (size_t i = 0; i < KM_PACKET_PREFIX; i++)
        size = size << 4 | (size_t)km_hex_value(packet.ptr[i]);
    return size;
}

/* Returns whether it is a whole packet. */
static bool read_prefix(km_push_list *list, km_slice prefix) {
    size_t size = is_hex(prefix) ? size_in(prefix) : SIZE_MAX;
    if (list->is_listed)
        read_pack_signature(list, prefix);
    else if (size == 0)
        close_list(list);
    else if (size <= KM_PACKET_PREFIX || size > KM_PACKET_MAX)
        fail_malformed(list, "it is not in git's packets");
    else if ((list->bytes += size) > KM_PUSH_LIST_MAX_BYTES)
        km_push_list_fail(list, KM_E_BODY_TOO_LARGE,
                          "its list of refs is over the limit of 256 KiB; push fewer at a time");
    return size == 0;
}

void km_push_list_read(km_push_list *list, km_slice data) {
    while (data.len > 0 && !list->is_over) {
        km_slice packet = km_buffer_slice(&list->packet);
        size_t wanted = packet.len < KM_PACKET_PREFIX ? KM_PACKET_PREFIX : size_in(packet);
        km_slice piece = km_slice_take(data, wanted - packet.len);
        km_buffer_add(&list->packet, piece);
        data = km_slice_skip(data, piece.len);
        packet = km_buffer_slice(&list->packet);
        if (packet.len < wanted || (wanted == KM_PACKET_PREFIX && !read_prefix(list, packet)))
            continue;
        if (wanted > KM_PACKET_PREFIX)
            read_line(list, km_slice_skip(packet, KM_PACKET_PREFIX));
        km_buffer_clear(&list->packet);
    }
}

void km_push_list_end(km_push_list *list) {
    if (!list->is_over && (!list->is_listed || km_buffer_len(&list->packet) > 0))
        fail_malformed(list, "it is cut short");
    list->is_over = true;
}

void km_push_list_drop(km_push_list *list) {
    km_strings_drop(&list->refs);
    km_buffer_drop(&list->packet);
}

static void add_status(km_buffer *out, const char *word, const char *ref, km_slice status) {
    size_t size = KM_PACKET_PREFIX + strlen(word) + strlen(ref) + status.len + strlen(" \n");
    km_buffer_format(out, "%04zx%s%s %.*s\n", size, word, ref, KM_SLICE_ARGS(status));
}

/* Where some refs are unknown, only a failure to unpack can carry the message for them. Only the first few
 * repeat it, so that the reply is not much larger than the list. */
static void add_report(const km_push_list *list, km_slice message, km_buffer *out) {
    add_status(out, "unpack", "", list->is_listed ? KM_SLICE("ok") : message);
    for (size_t i = 0; i < list->refs.count; i++)
        add_status(out, "ng ", list->refs.items[i],
                   i < MAX_EXPLAINED_REFS ? message : KM_SLICE("keymoat: refused with the others"));
    km_buffer_add_text(out, "0000");
}

void km_push_write_refusal(const km_push_list *list, km_slice message, km_buffer *out) {
    if (!list->wants_side_band) {
        add_report(list, message, out);
        return;
    }
    KM_AUTO(km_buffer_drop) km_buffer report = {0};
    add_report(list, message, &report);
    for (km_slice rest = km_buffer_slice(&report); rest.len > 0;) {
        km_slice piece = km_slice_take(rest, KM_PACKET_MAX - KM_PACKET_PREFIX - 1);
        km_buffer_format(out, "%04zx%c", KM_PACKET_PREFIX + 1 + piece.len, DATA_BAND);
        km_buffer_add(out, piece);
        rest = km_slice_skip(rest, piece.len);
    }
    km_buffer_add_text(out, "0000");
}
