/* A namespace's links: is any a way out, now or later? Each `kernel` is a NETLINK_ROUTE socket of it. */
#pragma once

#include <stdint.h>

#include "base/slice.h"
#include "base/status.h"

typedef struct {
    uint32_t tap; /* the index of the guest's device, or 0 */
    bool is_loopback_up;
} km_links;

/* Fails, naming it, if there is a way out. `tap_name` is the guest's device, or NULL. */
KM_RESULT km_links_survey(int kernel, const char *tap_name, km_links *out, km_error *err);
/* From now on `kernel` hears of every change to the links. */
KM_RESULT km_links_watch(int kernel, km_error *err);
/* Reads what it has heard. Fails if a way out has appeared, however briefly, or might have. */
KM_RESULT km_links_review(int kernel, uint32_t tap, km_error *err);

/* The kernel puts such a device in every namespace once its module is loaded. Down, it carries nothing. */
bool km_link_is_inert(km_slice name, km_slice kind, unsigned flags);
