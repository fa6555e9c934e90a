#include "proxy/keeper/reading.h"

km_secret *km_reading_take(km_reading *reading, size_t item) {
    km_secret *value = reading->values[item];
    reading->values[item] = NULL;
    return value;
}

void km_reading_drop(km_reading *reading) {
    for (size_t i = 0; i < KM_COUNT(reading->values); i++)
        km_secret_free(km_reading_take(reading, i));
}

void km_piece_add(km_buffer *out, km_slice piece) {
    uint32_t len = (uint32_t)piece.len;
    km_buffer_add(out, (km_slice){(const char *)&len, sizeof len});
    km_buffer_add(out, piece);
}

bool km_piece_next(km_slice *rest, km_slice *piece) {
    uint32_t len = 0;
    if (rest->len < sizeof len)
        return false;
    memcpy(&len, rest->ptr, sizeof len);
    *piece = km_slice_take(km_slice_skip(*rest, sizeof len), len);
    *rest = km_slice_skip(*rest, sizeof len + len);
    return piece->len == len;
}

void km_reading_pack(const km_reading *reading, km_buffer *out) {
    out->is_sensitive = true;
    for (size_t i = 0; i < KM_COUNT(reading->values); i++) {
        KM_AUTO(km_buffer_drop) km_buffer value = {0};
        if (reading->values[i] != NULL)
            km_secret_emit(reading->values[i], &value);
        km_piece_add(out, km_buffer_slice(&value));
    }
}

KM_RESULT km_reading_unpack(km_slice packed, km_reading *out, km_error *err) {
    for (size_t i = 0; i < KM_COUNT(out->values); i++) {
        km_slice value;
        if (!km_piece_next(&packed, &value))
            return km_fail(err, KM_E_SYSTEM, "the keeper's answer is no reading");
        if (value.len > 0)
            KM_TRY(km_secret_new(value, &out->values[i], err));
    }
    return KM_OK;
}
