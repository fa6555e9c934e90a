#include "ca/certificate.h"

#include <openssl/core_names.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "base/memory.h"
#include "ca/failure.h"

enum { POINT_BYTES = 65, SERIAL_BYTES = 16, COMMON_NAME_MAX = 64 };
enum { USAGE_DIGITAL_SIGNATURE = 0, USAGE_SIGN_CERTIFICATES = 5 };

/* X509_set_pubkey sends a generated key through OpenSSL 3's encoders and decoders, which costs many times
 * more than the signature. A key that was built this way is copied in directly. */
static EVP_PKEY *public_key_from(const unsigned char *point, size_t len) {
    unsigned char *curve = NULL;
    int curve_len = i2d_ASN1_OBJECT(OBJ_nid2obj(NID_X9_62_prime256v1), &curve);
    const unsigned char *cursor = curve;
    EVP_PKEY *key = curve_len > 0 ? d2i_KeyParams(EVP_PKEY_EC, NULL, &cursor, curve_len) : NULL;
    OPENSSL_free(curve);
    if (key != NULL && d2i_PublicKey(EVP_PKEY_EC, &key, &point, (long)len) != NULL)
        return key;
    EVP_PKEY_free(key);
    return NULL;
}

/* The id is the first 160 bits of the public point's SHA-256, as in RFC 7093. */
static bool derive_public_parts(const EVP_MD *sha256, km_key_pair *keys) {
    unsigned char point[POINT_BYTES];
    unsigned char digest[EVP_MAX_MD_SIZE];
    size_t len = 0;
    if (!EVP_PKEY_get_octet_string_param(keys->private_key, OSSL_PKEY_PARAM_PUB_KEY, point, sizeof point,
                                         &len) ||
        !EVP_Digest(point, len, digest, NULL, sha256, NULL))
        return false;
    memcpy(keys->id, digest, sizeof keys->id);
    keys->public_key = public_key_from(point, len);
    return keys->public_key != NULL;
}

KM_RESULT km_key_pair_make(const EVP_MD *sha256, km_key_pair *out, km_error *err) {
    km_key_pair keys = {.private_key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256")};
    if (keys.private_key == NULL || !derive_public_parts(sha256, &keys)) {
        km_key_pair_drop(&keys);
        return km_fail_openssl(err, "cannot make a P-256 key");
    }
    *out = keys;
    return KM_OK;
}

void km_key_pair_drop(km_key_pair *keys) {
    EVP_PKEY_free(keys->private_key);
    EVP_PKEY_free(keys->public_key);
    *keys = (km_key_pair){0};
}

static bool set_serial(X509 *certificate) {
    unsigned char serial[SERIAL_BYTES];
    if (RAND_bytes(serial, sizeof serial) != 1)
        return false;
    serial[0] = (serial[0] & 0x3f) | 0x40; /* positive, with no leading zero */
    return ASN1_STRING_set(X509_get_serialNumber(certificate), serial, sizeof serial);
}

static bool set_common_name(X509 *certificate, km_slice name) {
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8,
                                      (const unsigned char *)name.ptr, (int)name.len, -1, 0);
}

static bool add_extension(X509 *certificate, int nid, void *value, bool is_critical) {
    return X509_add1_ext_i2d(certificate, nid, value, is_critical, X509V3_ADD_APPEND) == 1;
}

static ASN1_OCTET_STRING *key_id_of(const km_key_pair *keys) {
    ASN1_OCTET_STRING *id = km_must(ASN1_OCTET_STRING_new());
    if (!ASN1_OCTET_STRING_set(id, keys->id, sizeof keys->id))
        km_out_of_memory();
    return id;
}

/* The issuer's id is the one in its certificate, which another program may have chosen, or left out. */
static bool add_key_ids(X509 *certificate, const km_key_pair *subject, const X509 *issuer) {
    ASN1_OCTET_STRING *own = key_id_of(subject);
    bool ok = add_extension(certificate, NID_subject_key_identifier, own, false);
    AUTHORITY_KEYID authority = {.keyid = X509_get_ext_d2i(issuer, NID_subject_key_identifier, NULL, NULL)};
    if (authority.keyid != NULL)
        ok = ok && add_extension(certificate, NID_authority_key_identifier, &authority, false);
    ASN1_OCTET_STRING_free(own);
    ASN1_OCTET_STRING_free(authority.keyid);
    return ok;
}

static bool add_key_usage(X509 *certificate, int bit) {
    ASN1_BIT_STRING *usage = km_must(ASN1_BIT_STRING_new());
    bool ok =
        ASN1_BIT_STRING_set_bit(usage, bit, 1) && add_extension(certificate, NID_key_usage, usage, true);
    ASN1_BIT_STRING_free(usage);
    return ok;
}

static bool limit_to_signing_leaves(X509 *certificate) {
    BASIC_CONSTRAINTS constraints = {.ca = 0xff, .pathlen = km_must(ASN1_INTEGER_new())};
    bool ok = ASN1_INTEGER_set(constraints.pathlen, 0) &&
              add_extension(certificate, NID_basic_constraints, &constraints, true) &&
              add_key_usage(certificate, USAGE_SIGN_CERTIFICATES);
    ASN1_INTEGER_free(constraints.pathlen);
    return ok;
}

static bool limit_to_serving(X509 *certificate) {
    BASIC_CONSTRAINTS constraints = {0};
    EXTENDED_KEY_USAGE *purposes = km_must(sk_ASN1_OBJECT_new_null());
    bool ok = add_extension(certificate, NID_basic_constraints, &constraints, true) &&
              add_key_usage(certificate, USAGE_DIGITAL_SIGNATURE) &&
              sk_ASN1_OBJECT_push(purposes, OBJ_nid2obj(NID_server_auth)) > 0 &&
              add_extension(certificate, NID_ext_key_usage, purposes, false);
    sk_ASN1_OBJECT_free(purposes);
    return ok;
}

static km_slice alternative_name_of(const km_host *host) {
    if (!host->is_literal)
        return km_host_slice(host);
    km_slice address = {(const char *)host->address.bytes, sizeof host->address.bytes};
    return km_address_is_v4(&host->address) ? km_slice_skip(address, address.len - sizeof(struct in_addr))
                                            : address;
}

/* A host too long for a common name leaves the subject empty, and RFC 5280 then wants a critical SAN. */
static bool name_host(X509 *certificate, const km_host *host) {
    bool has_subject = host->len <= COMMON_NAME_MAX;
    km_slice bytes = alternative_name_of(host);
    ASN1_STRING *value =
        km_must(ASN1_STRING_type_new(host->is_literal ? V_ASN1_OCTET_STRING : V_ASN1_IA5STRING));
    GENERAL_NAMES *names = km_must(sk_GENERAL_NAME_new_null());
    GENERAL_NAME name = {0};
    GENERAL_NAME_set0_value(&name, host->is_literal ? GEN_IPADD : GEN_DNS, value);
    bool ok = (!has_subject || set_common_name(certificate, km_host_slice(host))) &&
              ASN1_STRING_set(value, bytes.ptr, (int)bytes.len) && sk_GENERAL_NAME_push(names, &name) > 0 &&
              add_extension(certificate, NID_subject_alt_name, names, !has_subject);
    sk_GENERAL_NAME_free(names);
    ASN1_STRING_free(value);
    return ok;
}

/* Adds what both kinds of certificate have, and signs. */
static bool issue(const km_issuer *issuer, X509 *certificate, const km_key_pair *keys, km_validity validity) {
    return X509_set_version(certificate, X509_VERSION_3) && set_serial(certificate) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)) &&
           ASN1_TIME_set(X509_getm_notBefore(certificate), validity.start) != NULL &&
           ASN1_TIME_set(X509_getm_notAfter(certificate), validity.end) != NULL &&
           X509_set_pubkey(certificate, keys->public_key) &&
           add_key_ids(certificate, keys, issuer->certificate) &&
           X509_sign(certificate, issuer->keys.private_key, issuer->sha256) > 0;
}

KM_RESULT km_issuer_make(const char *label, km_validity validity, km_issuer *out, km_error *err) {
    *out = (km_issuer){.sha256 = EVP_MD_fetch(NULL, "SHA256", NULL), .certificate = km_must(X509_new())};
    if (out->sha256 == NULL)
        return km_fail_openssl(err, "cannot load SHA-256");
    KM_TRY(km_key_pair_make(out->sha256, &out->keys, err));
    KM_AUTO(km_free_drop) char *name = km_format("keymoat CA %s", label);
    if (!set_common_name(out->certificate, km_slice_take(km_slice_of(name), COMMON_NAME_MAX)) ||
        !limit_to_signing_leaves(out->certificate) || !issue(out, out->certificate, &out->keys, validity))
        return km_fail_openssl(err, "cannot make the CA's certificate");
    return KM_OK;
}

KM_RESULT km_issuer_share(X509 *certificate, EVP_PKEY *key, km_issuer *out, km_error *err) {
    *out = (km_issuer){.sha256 = EVP_MD_fetch(NULL, "SHA256", NULL)};
    if (out->sha256 == NULL)
        return km_fail_openssl(err, "cannot load SHA-256");
    if (!X509_up_ref(certificate) || !EVP_PKEY_up_ref(key))
        km_out_of_memory();
    out->certificate = certificate;
    out->keys.private_key = key;
    return KM_OK;
}

void km_issuer_drop(km_issuer *issuer) {
    X509_free(issuer->certificate);
    km_key_pair_drop(&issuer->keys);
    EVP_MD_free(issuer->sha256);
    *issuer = (km_issuer){0};
}

KM_RESULT km_issuer_mint(const km_issuer *issuer, const km_host *host, const km_key_pair *keys,
                         km_validity validity, X509 **out, km_error *err) {
    X509 *leaf = km_must(X509_new());
    if (!name_host(leaf, host) || !limit_to_serving(leaf) || !issue(issuer, leaf, keys, validity)) {
        X509_free(leaf);
        return km_fail_openssl(err, "cannot make a certificate for %s", host->text);
    }
    *out = leaf;
    return KM_OK;
}
