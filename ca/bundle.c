#include "ca/bundle.h"

#include <limits.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "base/memory.h"

static const km_slice block_start = KM_SLICE_INIT("-----BEGIN ");
static const km_slice byte_order_mark = KM_SLICE_INIT("\xef\xbb\xbf");

/* From the first line that starts a block. */
static km_slice find_block(km_slice text) {
    while (text.len > 0) {
        if (km_slice_starts(text, byte_order_mark))
            text = km_slice_skip(text, byte_order_mark.len);
        if (km_slice_starts(text, block_start))
            break;
        km_slice_cut(&text, '\n');
    }
    return text;
}

/* A block reaches no further than the next, so one that was cut short doesn't take its neighbour along. */
static km_slice cut_block(km_slice *rest) {
    km_slice block = find_block(*rest);
    *rest = find_block(km_slice_skip(block, 1));
    return km_slice_take(block, block.len - rest->len);
}

static bool decode_block(km_slice block, char **label, km_bundle_entry *out) {
    BIO *source = km_must(BIO_new_mem_buf(block.ptr, (int)KM_MIN(block.len, INT_MAX)));
    char *headers = NULL;
    bool ok = PEM_read_bio(source, label, &headers, &out->der, &out->len);
    OPENSSL_free(headers);
    BIO_free(source);
    return ok;
}

km_bundle_step km_bundle_next(km_slice *rest, km_bundle_entry *out) {
    for (km_slice block = cut_block(rest); block.len > 0; block = cut_block(rest)) {
        char *label = NULL;
        *out = (km_bundle_entry){0};
        if (!decode_block(block, &label, out))
            return KM_BUNDLE_DAMAGED;
        out->has_trust_settings = strcmp(label, PEM_STRING_X509_TRUSTED) == 0;
        bool is_plain = strcmp(label, PEM_STRING_X509) == 0 || strcmp(label, PEM_STRING_X509_OLD) == 0;
        OPENSSL_free(label);
        if (is_plain || out->has_trust_settings)
            return KM_BUNDLE_ENTRY;
        km_bundle_entry_drop(out);
    }
    return KM_BUNDLE_END;
}

/* Wiped, as a bundle may also hold a private key. */
void km_bundle_entry_drop(km_bundle_entry *entry) {
    OPENSSL_clear_free(entry->der, (size_t)entry->len);
    *entry = (km_bundle_entry){0};
}

/* Moves `*cursor` to the content of the element there, and returns its length or -1. */
static long enter(const unsigned char **cursor, const unsigned char *end, int *class) {
    enum { FAILED = 0x80, INDEFINITE = 0x01 };
    long len = 0;
    int tag = 0;
    return (ASN1_get_object(cursor, &len, &tag, class, end - *cursor) & (FAILED | INDEFINITE)) ? -1 : len;
}

X509_NAME *km_bundle_entry_subject(const km_bundle_entry *entry) {
    enum { SEQUENCES_AROUND = 2, FIELDS_BEFORE = 4 }; /* serial, algorithm, issuer and validity */
    const unsigned char *cursor = entry->der;
    const unsigned char *end = entry->der + entry->len;
    int class = 0;
    for (int i = 0; i < SEQUENCES_AROUND; i++)
        if (enter(&cursor, end, &class) < 0)
            return NULL;
    for (int passed = 0; passed < FIELDS_BEFORE;) {
        long len = enter(&cursor, end, &class);
        if (len < 0)
            return NULL;
        cursor += len;
        passed += class != V_ASN1_CONTEXT_SPECIFIC; /* the version, which old certificates leave out */
    }
    return d2i_X509_NAME(NULL, &cursor, end - cursor);
}

X509 *km_bundle_entry_parse(const km_bundle_entry *entry) {
    const unsigned char *cursor = entry->der;
    return (entry->has_trust_settings ? d2i_X509_AUX : d2i_X509)(NULL, &cursor, entry->len);
}
