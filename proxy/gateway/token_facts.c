/* What a token says, and its form in bytes. */
#include <stdio.h>
#include <time.h>

#include "base/memory.h"
#include "base/text.h"
#include "proxy/gateway/token.h"
#include "proxy/secrets/packing.h"

enum { EXPIRY_BYTES = 6, ISSUER_BYTES = 4 };

void km_token_encode(const km_token *token, km_buffer *out) {
    km_buffer_add(out, (km_slice){(const char *)token->id, sizeof token->id});
    km_pack_number(token->expires_ms, EXPIRY_BYTES, out);
    km_pack_number(token->issuer, ISSUER_BYTES, out);
    km_pack_name(token->task, out);
    km_pack_name(token->tool, out);
    km_buffer_add(out, km_buffer_slice(&token->shapes));
}

static bool take_name(km_slice *rest, char out[KM_TOKEN_NAME_SIZE]) {
    km_slice name;
    if (!km_unpack_name(rest, &name))
        return false;
    snprintf(out, KM_TOKEN_NAME_SIZE, "%.*s", KM_SLICE_ARGS(name));
    return true;
}

bool km_token_decode(km_slice bytes, km_token *out) {
    if (bytes.len < sizeof out->id)
        return false;
    memcpy(out->id, bytes.ptr, sizeof out->id);
    km_slice rest = km_slice_skip(bytes, sizeof out->id);
    uint64_t issuer = 0;
    if (!km_unpack_number(&rest, EXPIRY_BYTES, &out->expires_ms) ||
        !km_unpack_number(&rest, ISSUER_BYTES, &issuer) || !take_name(&rest, out->task) ||
        !take_name(&rest, out->tool))
        return false;
    out->issuer = (uid_t)issuer;
    km_buffer_add(&out->shapes, rest);
    return km_shapes_are_sound(rest);
}

void km_token_drop(km_token *token) {
    km_buffer_drop(&token->shapes);
}

km_token_id km_token_id_of(const km_token *token) {
    KM_AUTO(km_buffer_drop) km_buffer hex = {0};
    km_text_add_hex(&hex, (km_slice){(const char *)token->id, sizeof token->id});
    km_token_id id;
    memcpy(id.text, km_buffer_text(&hex), sizeof id.text);
    return id;
}

uint64_t km_token_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

char *km_token_expiry_text(const km_token *token) {
    time_t seconds = (time_t)(token->expires_ms / 1000);
    struct tm parts;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &parts));
    return km_strdup(text);
}
