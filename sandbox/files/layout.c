#include "sandbox/files/layout.h"

#include "sandbox/environment.h"
#include "sandbox/files/guards.h"
#include "sandbox/files/toolchains.h"

KM_RESULT km_layout_make(km_sandbox *sandbox, km_error *err) {
    const km_plan *plan = sandbox->plan;
    const char *search_path = km_environment_get(&plan->environment, "PATH");
    KM_TRY(km_view_start(&sandbox->view, plan->home, sandbox->identity.account_home, err));
    KM_TRY(km_toolchains_add(&sandbox->view, search_path != NULL ? search_path : "", err));
    return km_guards_add(&sandbox->view, &plan->hide, &plan->protect, err);
}
