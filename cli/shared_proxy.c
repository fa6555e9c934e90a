#include "cli/shared_proxy.h"

#include <unistd.h>

#include "base/home.h"
#include "base/memory.h"
#include "cli/control_client.h"
#include "cli/places.h"
#include "cli/proxy_setup.h"
#include "proxy/plan.h"

static KM_RESULT check_options(const km_arguments *arguments, km_error *err) {
    const km_policy_options *options = &arguments->policy;
    const char *widening = options->use.count > 0              ? "--use"
                           : options->allow.count > 0          ? "--allow"
                           : options->secrets.count > 0        ? "--secret"
                           : options->private_ranges.count > 0 ? "--private"
                           : options->learns                   ? "--learn"
                                                               : NULL;
    if (widening != NULL)
        return km_fail(err, KM_E_USAGE,
                       "%s can't go with --socket: only the server's policy can widen a task", widening);
    if (arguments->policy_path != NULL || arguments->audit_path != NULL)
        return km_fail(err, KM_E_USAGE, "%s can't go with --socket: the server has its own",
                       arguments->policy_path != NULL ? "--policy" : "--audit");
    return KM_OK;
}

static json_t *describe_wishes(const km_task *task) {
    KM_AUTO(km_free_drop) char *folder = getcwd(NULL, 0);
    km_strings pass = {(char **)task->env_pass, task->env_pass_count};
    return km_must(json_pack("{s:o, s:o, s:{s:o, s:o, s:o*}, s:o*}", "caps",
                             km_plan_describe_caps(&task->caps), "pass", km_json_from_strings(&pass), "files",
                             "read", km_json_from_strings(&task->files.read), "write",
                             km_json_from_strings(&task->files.write), "home",
                             km_json_from_text(task->files.home), "folder", km_json_from_text(folder)));
}

/* The options are read as they would be with no policy, into a task that has nothing else. */
static KM_RESULT read_wishes(const km_arguments *arguments, json_t **wishes, km_error *err) {
    KM_AUTO(km_free_drop) char *home = km_home_find();
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    km_policy_options options = arguments->policy;
    options.task = options.tool = NULL;
    options.user_home = home;
    KM_TRY(km_policy_parse(NULL, &options, &policy, err));
    if (policy->tasks[0].caps.is_best_effort)
        return km_fail(err, KM_E_USAGE,
                       "--cap best_effort can't go with --socket: it would loosen the task's caps");
    *wishes = describe_wishes(&policy->tasks[0]);
    return KM_OK;
}

KM_RESULT km_shared_proxy_connect(const km_arguments *arguments, int *control_socket, json_t **wishes,
                                  km_error *err) {
    KM_TRY(check_options(arguments, err));
    KM_TRY(read_wishes(arguments, wishes, err));
    return km_control_connect(arguments->socket_path, control_socket, err);
}

void km_shared_proxy_list_paths(const km_arguments *arguments, km_strings *hide, km_strings *protect) {
    km_list_users_paths(hide, protect);
    km_strings_adopt(hide, km_must(km_place_absolute(arguments->socket_path)));
}
