/* A list of the shapes of fakes, by their keys' names. A token carries one, so that its fakes stay the same
 * when a key is replaced by one of another shape. */
#pragma once

#include "proxy/secrets/fake.h"

/* For a fake that is made with no key in hand. */
#define KM_PLAIN_SHAPE ((km_secret_shape){.prefix = "", .len = 48})

typedef struct {
    char text[32];
} km_prefix;

void km_shapes_add(km_buffer *shapes, const char *name, km_secret_shape shape);
/* Leaves `shape` alone unless the name is listed. Its prefix is then kept in `room`. */
bool km_shapes_find(km_slice shapes, const char *name, km_secret_shape *shape, km_prefix *room);
/* Can a fake be made of each? */
bool km_shapes_are_sound(km_slice shapes);
