#include "sandbox/files/layout.h"

#include "sandbox/environment.h"
#include "sandbox/files/frames.h"
#include "sandbox/files/git_folders.h"
#include "sandbox/files/grants.h"
#include "sandbox/files/guards.h"
#include "sandbox/files/holds.h"
#include "sandbox/files/pins.h"
#include "sandbox/files/shown.h"
#include "sandbox/files/sockets.h"
#include "sandbox/files/toolchains.h"
#include "sandbox/files/triggers.h"
#include "sandbox/files/warnings.h"

static KM_RESULT show(km_view *view, const km_plan *plan, km_error *err) {
    const char *search_path = km_environment_get(&plan->environment, "PATH");
    KM_TRY(km_grants_add(view, &plan->files, err));
    KM_TRY(km_git_show_shared(view, err));
    KM_TRY(km_toolchains_add(view, search_path != NULL ? search_path : "", err));
    return km_frames_split(view, err);
}

static KM_RESULT hold_back(km_view *view, const km_plan *plan, km_error *err) {
    KM_TRY(km_holds_hide(view, &plan->files, err));
    KM_TRY(km_sockets_hide_in_system(view, err));
    km_holds_lock_reads(view, &plan->files);
    KM_TRY(km_triggers_lock(view, &plan->host_variables, err));
    km_grants_merge(view);
    return km_guards_add(view, &plan->hide, &plan->protect, err);
}

KM_RESULT km_layout_make(km_sandbox *sandbox, km_error *err) {
    const km_plan *plan = sandbox->plan;
    km_view *view = &sandbox->view;
    KM_TRY(km_view_start(view, plan->home, sandbox->identity.account_home, err));
    KM_TRY(show(view, plan, err));
    KM_TRY(hold_back(view, plan, err));
    KM_TRY(km_shown_add(view, plan, err));
    km_warn_of_keys_in_view(view, plan);
    km_pins_add_ways(view, plan->commands.is_gated);
    return KM_OK;
}
