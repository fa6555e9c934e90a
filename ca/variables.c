#include "ca/variables.h"

#include "base/memory.h"

/* For clients that bring their own roots, or are told of another file by their settings. */
static const char *const bundle_names[] = {"SSL_CERT_FILE",
                                           "REQUESTS_CA_BUNDLE",
                                           "CURL_CA_BUNDLE",
                                           "GIT_SSL_CAINFO",
                                           "PIP_CERT",
                                           "AWS_CA_BUNDLE",
                                           "CARGO_HTTP_CAINFO",
                                           "DENO_CERT",
                                           "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
                                           "NIX_SSL_CERT_FILE",
                                           "CODEX_CA_CERTIFICATE",
                                           "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
                                           "npm_config_cafile"};

void km_ca_variables_add(const char *bundle_path, const char *ca_path, km_strings *variables) {
    for (size_t i = 0; i < KM_COUNT(bundle_names); i++)
        km_strings_adopt(variables, km_format("%s=%s", bundle_names[i], bundle_path));
    /* Node adds this to its own roots, and would parse a whole bundle at every start. */
    km_strings_adopt(variables, km_format("NODE_EXTRA_CA_CERTS=%s", ca_path));
}
