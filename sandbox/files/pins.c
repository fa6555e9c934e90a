#include "sandbox/files/pins.h"

#include <stdlib.h>

#include "base/memory.h"

static void pin_places(km_view *view, const km_strings *paths) {
    for (size_t i = 0; i < paths->count; i++) {
        KM_AUTO(km_strings_drop) km_strings places = km_view_places(view, paths->items[i]);
        for (size_t j = 0; j < places.count; j++) {
            const km_bind *bind = km_view_at(view, places.items[j]);
            if (km_view_can_change(view, places.items[j]) &&
                (bind == NULL || km_view_is_redundant(view, bind)))
                km_paths_add(&view->pinned, places.items[j]);
        }
    }
}

void km_pins_add_trail(km_view *view, const km_trail *trail) {
    pin_places(view, &trail->folders);
    pin_places(view, &trail->links);
}

static void pin_way(km_view *view, const char *path, bool includes_own) {
    for (size_t len = strlen(path); len > 1; len--) {
        if (path[len] != '/' && path[len] != '\0')
            continue;
        KM_AUTO(km_free_drop) char *entry = km_slice_dup((km_slice){path, len});
        const km_bind *holder = km_view_holder(view, entry);
        if (holder == NULL || strcmp(holder->path, entry) == 0)
            continue;
        bool is_own = holder->kind == KM_BIND_SCRATCH || holder->kind == KM_BIND_WRITABLE;
        if (km_view_is_writable(view, entry) || (includes_own && is_own))
            km_paths_add(&view->pinned, entry);
    }
}

void km_pins_add_ways(km_view *view, bool is_gated) {
    for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (bind->kind != KM_BIND_SCRATCH)
            pin_way(view, bind->path, is_gated);
    for (size_t i = 0; i < view->link_count && is_gated; i++)
        pin_way(view, view->links[i].path, true);
    km_paths_sort(&view->pinned);
}
