/* Asks the user's npm or pip which registry it uses. That runs outside any sandbox, so nothing that a
 * sandbox could have written may have a say. */
#pragma once

#include "proxy/keeper/exposure.h"

/* `policy` tells what its sandboxes can write. `url` has no user or password, and is to be freed. */
KM_RESULT km_package_client_ask(km_package_client client, const km_policy *policy, bool is_shared, char **url,
                                km_error *err);
/* Adds the paths that steer the answer, for a server, whose callers may start anywhere. */
void km_package_client_list_guarded(km_package_client client, const km_exposure *exposure,
                                    km_strings *guarded);
