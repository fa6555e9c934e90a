/* What the proxy knows of its machine's network: how names resolve, and which addresses are its own.
 * The keeper is asked when it is needed and more than a few seconds old. */
#pragma once

#include "proxy/keeper/client.h"
#include "proxy/wire/host_files.h"
#include "rules/decide.h"

typedef struct {
    km_loop *loop;
    km_keeper_client *keeper;
    uint64_t stale_at_ms;
    bool is_asking;
    km_queue waiting;

    km_error failure; /* KM_E_NONE if what follows is good */
    km_resolver_settings resolver;
    km_buffer hosts_file, own_addresses;
} km_machine;

/* If not, `job` runs when it is. */
bool km_machine_is_fresh(km_machine *machine, km_job *job);
km_own_addresses km_machine_own_addresses(const km_machine *machine);
void km_machine_drop(km_machine *machine);
