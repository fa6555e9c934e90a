#include "proxy/secrets/secret.h"

#include <openssl/sha.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/vault.h"

struct km_secret {
    size_t len;
    char bytes[];
};

/* Clients check these before they send a key. Where one begins another, the longer comes first. */
static const char *const known_prefixes[] = {
    "sk-ant-api03-", "sk-ant-oat01-", "sk-ant-ort01-", "sk-ant-admin01-",
    "sk-ant-",       "sk-proj-",      "sk-svcacct-",   "sk-admin-",
    "sk-or-v1-",     "sk-",           "sk_live_",      "sk_test_",
    "rk_live_",      "rk_test_",      "github_pat_",   "ghp_",
    "gho_",          "ghu_",          "ghs_",          "ghr_",
    "glpat-",        "hf_",           "npm_",          "pypi-",
    "xoxb-",         "xoxp-",         "xapp-",         "xai-",
    "gsk_",          "pplx-",         "AIza",          "ya29.",
    "AKIA",          "ASIA",
};

static km_slice key_of(const km_secret *secret) {
    return (km_slice){secret->bytes, secret->len};
}

/* Windows PowerShell's `>` writes UTF-16. Only ASCII is taken from it: no key needs more. */
static KM_RESULT narrow_utf16(km_slice units, size_t low_byte, km_buffer *out, km_error *err) {
    for (size_t at = 0; at < units.len; at += 2) {
        if (at + 1 == units.len || units.ptr[at + 1 - low_byte] != 0 ||
            (uint8_t)units.ptr[at + low_byte] > 0x7f)
            return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                           "it is UTF-16 with more than ASCII in it; save it as UTF-8");
        km_buffer_add_byte(out, units.ptr[at + low_byte]);
    }
    return KM_OK;
}

static KM_RESULT decode(km_slice saved, km_buffer *out, km_error *err) {
    if (km_slice_starts(saved, KM_SLICE("\xff\xfe")))
        return narrow_utf16(km_slice_skip(saved, 2), 0, out, err);
    if (km_slice_starts(saved, KM_SLICE("\xfe\xff")))
        return narrow_utf16(km_slice_skip(saved, 2), 1, out, err);
    km_buffer_add(out, km_slice_starts(saved, KM_SLICE("\xef\xbb\xbf")) ? km_slice_skip(saved, 3) : saved);
    return KM_OK;
}

/* What a copy from a web page brings along: no-break space, zero-width space, a second byte order mark. */
static bool has_invisible_character(km_slice key) {
    return km_slice_contains(key, KM_SLICE("\xc2\xa0")) || km_slice_contains(key, KM_SLICE("\xe2\x80\x8b")) ||
           km_slice_contains(key, KM_SLICE("\xef\xbb\xbf"));
}

static const char *find_flaw(km_slice key) {
    if (key.len == 0)
        return "it is empty";
    if (key.len > KM_SECRET_MAX_BYTES)
        return "it is over the limit of 16 KiB";
    if (km_slice_has(key, '\n') || km_slice_has(key, '\r'))
        return "it holds a line break, which no header can carry";
    for (size_t i = 0; i < key.len; i++)
        if ((uint8_t)key.ptr[i] < ' ' || key.ptr[i] == 0x7f)
            return "it holds a control character, which no header can carry";
    return has_invisible_character(key) ? "it holds an invisible character; copy it again" : NULL;
}

KM_RESULT km_secret_new(km_slice saved, km_secret **out, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer text = {.is_sensitive = true};
    KM_TRY(decode(saved, &text, err));
    km_slice key = km_slice_trim(km_buffer_slice(&text));
    const char *flaw = find_flaw(key);
    if (flaw != NULL)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "%s", flaw);
    *out = km_vault_try_alloc(sizeof(km_secret) + key.len);
    if (*out == NULL)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                       "the locked memory has no room for it; raise 'ulimit -l'");
    (*out)->len = key.len;
    memcpy((*out)->bytes, key.ptr, key.len);
    return KM_OK;
}

void km_secret_free(km_secret *secret) {
    if (secret != NULL)
        km_vault_free(secret, sizeof *secret + secret->len);
}

void km_secret_emit(const km_secret *secret, km_buffer *out) {
    out->is_sensitive = true;
    km_buffer_add(out, key_of(secret));
}

bool km_secret_is_in(const km_secret *secret, km_slice text) {
    return km_slice_contains(text, key_of(secret));
}

void km_secret_mask(const km_secret *secret, const char *name, km_mask *mask) {
    km_mask_add(mask, name, key_of(secret));
}

void km_secret_unmask(const km_secret *secret, km_mask *mask) {
    km_mask_remove(mask, key_of(secret));
}

static bool is_jwt(km_slice key) {
    size_t dots = 0;
    for (size_t i = 0; i < key.len; i++)
        dots += key.ptr[i] == '.';
    return dots == 2 && km_slice_starts(key, KM_SLICE("eyJ"));
}

const char *km_secret_known_prefix(km_slice text) {
    for (size_t i = 0; i < KM_COUNT(known_prefixes) && text.len > 0; i++)
        if (text.ptr[0] == known_prefixes[i][0] && km_slice_starts(text, km_slice_of(known_prefixes[i])) &&
            strlen(known_prefixes[i]) < text.len)
            return known_prefixes[i];
    return "";
}

km_secret_shape km_secret_describe(const km_secret *secret) {
    km_slice key = key_of(secret);
    return (km_secret_shape){.prefix = km_secret_known_prefix(key), .len = key.len, .is_jwt = is_jwt(key)};
}

km_fingerprint km_secret_fingerprint(const km_secret *secret) {
    unsigned char hash[SHA256_DIGEST_LENGTH];
    km_must(SHA256((const unsigned char *)secret->bytes, secret->len, hash));
    km_fingerprint fingerprint;
    snprintf(fingerprint.text, sizeof fingerprint.text, "%02x%02x%02x%02x", hash[0], hash[1], hash[2],
             hash[3]);
    return fingerprint;
}
