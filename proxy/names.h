/* The made-up addresses that a run's DNS answers give. None is ever given to another name. */
#pragma once

#include "base/host.h"

typedef struct km_names km_names;

km_names *km_names_new(const km_range *range);
void km_names_free(km_names *names);

/* When there are too many, further names get the shared address. HTTP and TLS still work with it, as they
 * carry the name themselves. */
km_address km_names_address(km_names *names, const km_host *host, bool is_allowed);
km_address km_names_shared_address(const km_names *names);
/* The name that has this address to itself; failing that, the address as a literal. */
void km_names_host(const km_names *names, const km_address *address, km_host *out);
