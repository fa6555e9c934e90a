#include "proxy/secrets/shapes.h"

#include <openssl/sha.h>
#include <stdio.h>

#include "base/memory.h"
#include "proxy/secrets/packing.h"

enum { TAG_BYTES = 4, LENGTH_BYTES = 2, JWT_FLAG = 0x8000 };

/* Stands for the name, to keep tokens short. Two names with one tag would merely share a shape. */
static uint64_t tag_of(const char *name) {
    unsigned char hash[SHA256_DIGEST_LENGTH];
    km_must(SHA256((const unsigned char *)name, strlen(name), hash));
    uint64_t tag = 0;
    km_unpack_number(&(km_slice){(const char *)hash, sizeof hash}, TAG_BYTES, &tag);
    return tag;
}

void km_shapes_add(km_buffer *shapes, const char *name, km_secret_shape shape) {
    km_pack_number(tag_of(name), TAG_BYTES, shapes);
    km_pack_number(shape.len | (shape.is_jwt ? JWT_FLAG : 0), LENGTH_BYTES, shapes);
    km_pack_name(shape.prefix, shapes);
}

static bool take_entry(km_slice *rest, uint64_t *tag, km_secret_shape *shape, km_prefix *room) {
    uint64_t length = 0;
    km_slice prefix;
    if (!km_unpack_number(rest, TAG_BYTES, tag) || !km_unpack_number(rest, LENGTH_BYTES, &length) ||
        !km_unpack_name(rest, &prefix) || prefix.len >= sizeof room->text)
        return false;
    snprintf(room->text, sizeof room->text, "%.*s", KM_SLICE_ARGS(prefix));
    *shape = (km_secret_shape){room->text, length % JWT_FLAG, length >= JWT_FLAG};
    return prefix.len <= shape->len && shape->len <= KM_SECRET_MAX_BYTES;
}

bool km_shapes_find(km_slice shapes, const char *name, km_secret_shape *shape, km_prefix *room) {
    km_secret_shape found;
    for (uint64_t tag = 0; take_entry(&shapes, &tag, &found, room);)
        if (tag == tag_of(name)) {
            *shape = found;
            return true;
        }
    return false;
}

bool km_shapes_are_sound(km_slice shapes) {
    uint64_t tag = 0;
    km_secret_shape shape;
    km_prefix room;
    while (shapes.len > 0)
        if (!take_entry(&shapes, &tag, &shape, &room))
            return false;
    return true;
}
