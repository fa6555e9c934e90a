#include "tests/unit/ca/rig.h"

km_ca *rig_ca(const char *label) {
    km_ca *ca = NULL;
    km_error err = {0};
    if (km_failed(km_ca_new(label, NOW, &ca, &err)))
        fail_msg("%s", err.reason);
    return ca;
}

km_leaf rig_leaf(km_ca *ca, const char *host, time_t now) {
    km_host parsed;
    km_leaf leaf = {0};
    km_error err = {0};
    assert_true(km_host_parse(km_slice_of(host), &parsed));
    if (km_failed(km_ca_leaf(ca, &parsed, now, &leaf, &err)))
        fail_msg("%s", err.reason);
    return leaf;
}

int rig_verify(X509_STORE *store, X509 *certificate, time_t now, unsigned long flags) {
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    int result = X509_V_ERR_UNSPECIFIED;
    if (X509_STORE_CTX_init(context, store, certificate, NULL) &&
        X509_STORE_CTX_set_default(context, "ssl_server")) {
        X509_STORE_CTX_set_flags(context, flags);
        X509_STORE_CTX_set_time(context, 0, now);
        result = X509_verify_cert(context) == 1 ? X509_V_OK : X509_STORE_CTX_get_error(context);
    }
    X509_STORE_CTX_free(context);
    return result;
}

X509 *rig_reparse(X509 *certificate) {
    unsigned char *der = NULL;
    int len = i2d_X509(certificate, &der);
    const unsigned char *cursor = der;
    X509 *parsed = d2i_X509(NULL, &cursor, len);
    OPENSSL_free(der);
    assert_non_null(parsed);
    return parsed;
}
