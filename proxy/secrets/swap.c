#include "proxy/secrets/swap.h"

#include "proxy/secrets/base64.h"

static const km_slice credential_headers[] = {
    KM_SLICE_INIT("authorization"),  KM_SLICE_INIT("x-api-key"),     KM_SLICE_INIT("api-key"),
    KM_SLICE_INIT("x-goog-api-key"), KM_SLICE_INIT("private-token"),
};

typedef struct {
    km_slice text;
    const km_key *key; /* if the text is a fake */
} part;

/* A header's value: [SCHEME ]TOKEN, where a Basic token is USER:PASSWORD in base64. */
typedef struct {
    km_slice scheme; /* with the blanks after it */
    bool is_basic;
    part parts[2]; /* the token, or the user and the password */
    km_buffer decoded;
} credential;

static void credential_drop(credential *parsed) {
    km_buffer_drop(&parsed->decoded);
}

static part part_of(const km_keyring *keyring, km_slice text) {
    return (part){text, km_keyring_find_fake(keyring, text)};
}

/* True if the value holds a fake. */
static bool parse_credential(const km_keyring *keyring, km_slice value, credential *out) {
    km_slice rest = value;
    km_slice first_word = km_slice_word(&rest);
    km_slice token = rest.len > 0 ? km_slice_trim(rest) : first_word;
    out->scheme = km_slice_take(value, value.len - token.len);
    out->parts[0] = part_of(keyring, token);
    if (out->parts[0].key != NULL) /* also after "Basic": some keys are issued ready encoded */
        return true;
    if (!km_slice_eq_nocase(first_word, KM_SLICE("basic")) || !km_base64_decode(token, &out->decoded))
        return false;
    km_slice password = km_buffer_slice(&out->decoded);
    out->is_basic = km_slice_has(password, ':');
    out->parts[0] = part_of(keyring, km_slice_cut(&password, ':'));
    out->parts[1] = part_of(keyring, password);
    return out->is_basic && (out->parts[0].key != NULL || out->parts[1].key != NULL);
}

static void note_key(km_swap *swap, const km_key *key) {
    for (size_t i = 0; i < swap->key_count; i++)
        if (swap->keys[i] == key)
            return;
    if (key != NULL)
        swap->keys[swap->key_count++] = key;
}

KM_RESULT km_swap_find(const km_keyring *keyring, km_fields fields, km_swap *out, km_error *err) {
    out->key_count = out->field_count = 0;
    for (size_t i = 0; i < fields.count && keyring->count > 0; i++) {
        KM_AUTO(credential_drop) credential parsed = {0};
        if (!km_field_is_among(&fields.items[i], credential_headers, KM_COUNT(credential_headers)) ||
            !parse_credential(keyring, fields.items[i].value, &parsed))
            continue;
        if (out->field_count == KM_SWAP_MAX_CREDENTIALS)
            return km_fail(err, KM_E_BAD_REQUEST, "the request has keys in more than %d headers",
                           KM_SWAP_MAX_CREDENTIALS);
        out->field_indexes[out->field_count++] = (uint16_t)i;
        note_key(out, parsed.parts[0].key);
        note_key(out, parsed.parts[1].key);
    }
    return KM_OK;
}

static void add_part(part piece, km_buffer *out) {
    if (piece.key != NULL)
        km_secret_emit(piece.key->real, out);
    else
        km_buffer_add(out, piece.text);
}

static void add_real_credential(const km_keyring *keyring, km_slice value, km_buffer *out) {
    KM_AUTO(credential_drop) credential parsed = {0};
    parse_credential(keyring, value, &parsed);
    km_buffer_add(out, parsed.scheme);
    if (!parsed.is_basic) {
        add_part(parsed.parts[0], out);
        return;
    }
    KM_AUTO(km_buffer_drop) km_buffer pair = {.is_sensitive = true};
    add_part(parsed.parts[0], &pair);
    km_buffer_add_byte(&pair, ':');
    add_part(parsed.parts[1], &pair);
    km_base64_encode(km_buffer_slice(&pair), out);
}

km_fields km_swap_apply(const km_keyring *keyring, const km_swap *swap, km_fields fields, km_swapped *space) {
    if (swap->field_count == 0)
        return fields;
    memcpy(space->fields, fields.items, fields.count * sizeof(km_field));
    space->values.is_sensitive = true;
    size_t ends[KM_SWAP_MAX_CREDENTIALS];
    for (size_t i = 0; i < swap->field_count; i++) {
        add_real_credential(keyring, fields.items[swap->field_indexes[i]].value, &space->values);
        ends[i] = km_buffer_len(&space->values);
    }
    km_slice values = km_buffer_slice(&space->values); /* only now has it stopped moving */
    for (size_t i = 0; i < swap->field_count; i++) {
        km_field *field = &space->fields[swap->field_indexes[i]];
        field->value = km_slice_skip(km_slice_take(values, ends[i]), i > 0 ? ends[i - 1] : 0);
        field->is_sensitive = true;
    }
    return (km_fields){space->fields, fields.count};
}
