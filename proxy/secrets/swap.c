#include "proxy/secrets/swap.h"

#include "proxy/aws/claim.h"
#include "proxy/secrets/base64.h"
#include "proxy/secrets/credential.h"
#include "proxy/secrets/percent.h"

/* The fakes in one header: in its token or Basic's user, and in Basic's password. */
typedef struct {
    const km_key *first, *second;
    bool is_pair;
} header_keys;

static bool is_swapped(const km_key *key) {
    return key != NULL && key->spec->type != KM_SECRET_AWS;
}

static bool is_place_for(const km_key *key, km_slice header) {
    return km_is_credential_header(header, km_slice_eq_nocase) ||
           km_name_is_listed(header, &key->spec->headers, km_slice_eq_nocase);
}

static bool is_place_for_any(const km_keyring *keyring, km_slice header) {
    for (size_t i = 0; i < keyring->count; i++)
        if (is_place_for(keyring->keys[i], header))
            return true;
    return false;
}

static const km_key *key_in_header(const km_keyring *keyring, km_slice header, km_slice text) {
    const km_key *key = km_keyring_find_fake(keyring, text);
    return key != NULL && is_place_for(key, header) ? key : NULL;
}

static const km_key *find_aws_key(const km_keyring *keyring, km_slice key_id) {
    const km_key *key = km_keyring_find_fake(keyring, key_id);
    return is_swapped(key) ? NULL : key;
}

static header_keys read_header(const km_keyring *keyring, const km_field *field, km_credential *parsed) {
    km_credential_read(field->value, parsed);
    const km_key *whole = key_in_header(keyring, field->name, parsed->token);
    if (whole != NULL) /* also after "Basic": some keys are issued ready encoded */
        return (header_keys){.first = whole};
    if (!parsed->is_pair)
        return (header_keys){.first = find_aws_key(keyring, km_claim_key_id(field->value))};
    return (header_keys){key_in_header(keyring, field->name, parsed->user),
                         key_in_header(keyring, field->name, parsed->password), true};
}

static const km_key *key_in_parameter(const km_keyring *keyring, const km_parameter *parameter) {
    const km_key *key = km_keyring_find_fake(keyring, parameter->value);
    if (key != NULL && km_name_is_listed(parameter->name, &key->spec->query, km_slice_eq))
        return key;
    return find_aws_key(keyring, km_parameter_aws_key_id(parameter));
}

static void note_key(km_swap *swap, const km_key *key) {
    if (key == NULL || (!is_swapped(key) && swap->aws_key != NULL))
        return;
    for (size_t i = 0; i < swap->key_count; i++)
        if (swap->keys[i] == key)
            return;
    swap->keys[swap->key_count++] = key;
    if (!is_swapped(key))
        swap->aws_key = key;
}

static KM_RESULT note_place(km_swap *swap, const km_key *first, const km_key *second, km_error *err) {
    if (first == NULL && second == NULL)
        return KM_OK;
    if (++swap->place_count > KM_SWAP_MAX_CREDENTIALS)
        return km_fail(err, KM_E_BAD_REQUEST, "the request has keys in more than %d places",
                       KM_SWAP_MAX_CREDENTIALS);
    note_key(swap, first);
    note_key(swap, second);
    return KM_OK;
}

static KM_RESULT search_fields(const km_keyring *keyring, km_fields fields, km_swap *out, km_error *err) {
    for (size_t i = 0; i < fields.count; i++) {
        if (!is_place_for_any(keyring, fields.items[i].name))
            continue;
        KM_AUTO(km_credential_drop) km_credential parsed = {0};
        header_keys found = read_header(keyring, &fields.items[i], &parsed);
        KM_TRY(note_place(out, found.first, found.second, err));
        if (is_swapped(found.first) || is_swapped(found.second))
            out->field_indexes[out->field_count++] = (uint16_t)i;
    }
    return KM_OK;
}

static KM_RESULT search_query(const km_keyring *keyring, km_slice target, km_swap *out, km_error *err) {
    KM_AUTO(km_parameter_drop) km_parameter parameter = {0};
    km_slice_cut(&target, '?');
    while (km_parameter_next(&target, '&', &parameter)) {
        const km_key *key = key_in_parameter(keyring, &parameter);
        KM_TRY(note_place(out, key, NULL, err));
        out->is_in_query |= is_swapped(key);
    }
    return KM_OK;
}

KM_RESULT km_swap_find(const km_keyring *keyring, const km_head *request, km_swap *out, km_error *err) {
    *out = (km_swap){0};
    if (keyring->count == 0)
        return KM_OK;
    KM_TRY(search_fields(keyring, request->fields, out, err));
    return search_query(keyring, request->target, out, err);
}

static void add_part(const km_key *key, km_slice text, km_buffer *out) {
    if (is_swapped(key))
        km_secret_emit(key->real, out);
    else
        km_buffer_add(out, text);
}

static void add_real_credential(const km_keyring *keyring, const km_field *field, km_buffer *out) {
    KM_AUTO(km_credential_drop) km_credential parsed = {0};
    header_keys found = read_header(keyring, field, &parsed);
    km_buffer_add(out, parsed.scheme);
    if (!found.is_pair) {
        add_part(found.first, parsed.token, out);
        return;
    }
    KM_AUTO(km_buffer_drop) km_buffer pair = {.is_sensitive = true};
    add_part(found.first, parsed.user, &pair);
    km_buffer_add_byte(&pair, ':');
    add_part(found.second, parsed.password, &pair);
    km_base64_encode(km_buffer_slice(&pair), out);
}

static void swap_fields(const km_keyring *keyring, const km_swap *swap, km_fields *fields,
                        km_swapped *space) {
    memcpy(space->fields, fields->items, fields->count * sizeof(km_field));
    fields->items = space->fields;
    space->values.is_sensitive = true;
    size_t ends[KM_SWAP_MAX_CREDENTIALS];
    for (size_t i = 0; i < swap->field_count; i++) {
        add_real_credential(keyring, &fields->items[swap->field_indexes[i]], &space->values);
        ends[i] = km_buffer_len(&space->values);
    }
    km_slice values = km_buffer_slice(&space->values); /* only now has it stopped moving */
    for (size_t i = 0; i < swap->field_count; i++) {
        km_field *field = &fields->items[swap->field_indexes[i]];
        field->value = km_slice_skip(km_slice_take(values, ends[i]), i > 0 ? ends[i - 1] : 0);
        field->is_sensitive = true;
    }
}

/* All but the fakes stays byte for byte. */
static void write_real_target(const km_keyring *keyring, km_slice target, km_buffer *out) {
    out->is_sensitive = true;
    KM_AUTO(km_parameter_drop) km_parameter parameter = {0};
    km_slice query = target;
    size_t copied = 0;
    km_slice_cut(&query, '?');
    while (km_parameter_next(&query, '&', &parameter)) {
        const km_key *key = key_in_parameter(keyring, &parameter);
        if (!is_swapped(key))
            continue;
        km_slice fake = parameter.text;
        km_slice_cut(&fake, '=');
        size_t start = (size_t)(fake.ptr - target.ptr);
        km_buffer_add(out, km_slice_skip(km_slice_take(target, start), copied));
        copied = start + fake.len;
        KM_AUTO(km_buffer_drop) km_buffer real = {0};
        km_secret_emit(key->real, &real);
        km_percent_encode(km_buffer_slice(&real), "", out);
    }
    km_buffer_add(out, km_slice_skip(target, copied));
}

void km_swap_apply(const km_keyring *keyring, const km_swap *swap, km_head *request, km_swapped *space) {
    if (swap->field_count > 0)
        swap_fields(keyring, swap, &request->fields, space);
    if (swap->is_in_query) {
        write_real_target(keyring, request->target, &space->target);
        request->target = km_buffer_slice(&space->target);
        request->has_key_in_target = true;
    }
}

void km_swapped_drop(km_swapped *space) {
    km_buffer_drop(&space->values);
    km_buffer_drop(&space->target);
}
