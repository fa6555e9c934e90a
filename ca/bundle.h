/* Walks the certificates of a PEM bundle without parsing them. */
#pragma once

#include <openssl/types.h>

#include "base/slice.h"

typedef struct {
    unsigned char *der;
    long len;
    bool has_trust_settings; /* a TRUSTED CERTIFICATE block */
} km_bundle_entry;

typedef enum { KM_BUNDLE_END, KM_BUNDLE_ENTRY, KM_BUNDLE_DAMAGED } km_bundle_step;

/* Moves `rest` past the next certificate or damaged block. Blocks of other kinds are passed over. */
km_bundle_step km_bundle_next(km_slice *rest, km_bundle_entry *out);
void km_bundle_entry_drop(km_bundle_entry *entry);

/* Both return what the caller must free, or NULL if the entry is damaged. The first is far cheaper. */
X509_NAME *km_bundle_entry_subject(const km_bundle_entry *entry);
X509 *km_bundle_entry_parse(const km_bundle_entry *entry);
