#include "sandbox/plan.h"

#include <pwd.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/file.h"
#include "base/home.h"
#include "base/memory.h"
#include "base/project_home.h"
#include "sandbox/environment.h"
#include "sandbox/files/path.h"
#include "sandbox/files/view.h"
#include "sandbox/plan_scope.h"

#define MALFORMED "the proxy's plan is malformed"

static const char *choose_home(void) {
    const char *home = getenv("HOME");
    if (km_view_can_be_home(home))
        return home;
    const struct passwd *account = getpwuid(geteuid());
    return account != NULL && km_view_can_be_home(account->pw_dir) ? account->pw_dir : "/home/sandbox";
}

/* The program, and the name that it was started by, which may be a symlink in the project. */
static json_t *own_paths(const km_strings *others) {
    KM_AUTO(km_strings_drop) km_strings paths = {0};
    for (size_t i = 0; i < others->count; i++)
        km_strings_add(&paths, km_slice_of(others->items[i]));
    km_strings_add(&paths, KM_SLICE("/proc/self/exe"));
    const char *started_as = (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
    KM_AUTO(km_free_drop) char *folder = getcwd(NULL, 0);
    if (started_as != NULL && folder != NULL && access(started_as, F_OK) == 0)
        km_strings_adopt(&paths, km_path_join(folder, started_as));
    return km_json_from_strings(&paths);
}

/* Where the user's service manager and git's settings are. None is a secret, as init's memory has them. */
static json_t *host_variables(void) {
    static const char *const names[] = {
        "XDG_RUNTIME_DIR",  "XDG_CONFIG_HOME",    "GIT_CONFIG_GLOBAL",   "GIT_AUTHOR_NAME",
        "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"};
    KM_AUTO(km_strings_drop) km_strings variables = {0};
    for (size_t i = 0; i < KM_COUNT(names); i++) {
        const char *value = getenv(names[i]);
        if (value != NULL)
            km_strings_adopt(&variables, km_format("%s=%s", names[i], value));
    }
    return km_json_from_strings(&variables);
}

/* keymoat makes none there, and one that a run had made would choose which of the user's folders is HOME. */
static KM_RESULT refuse_link(const char *path, km_error *err) {
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISLNK(status.st_mode))
        return KM_OK;
    return km_fail(err, KM_E_USAGE,
                   "%s is a symlink, which a sandbox could have made; remove it, or use --home", path);
}

/* Now, since XDG_STATE_HOME is about to go with the other variables. */
static KM_RESULT settle_project_home(json_t *files, const char *user_home, km_error *err) {
    KM_AUTO(km_free_drop) char *home = km_json_to_string(json_object_get(files, "home"));
    if (user_home == NULL || !km_is_project_home(home))
        return KM_OK;
    KM_AUTO(km_free_drop) char *path = km_project_home_find(user_home, home);
    KM_AUTO(km_free_drop) char *parent = km_path_parent(path);
    KM_TRY(refuse_link(parent, err));
    KM_TRY(refuse_link(path, err));
    if (json_object_set_new(files, "home", km_json_from_text(path)) < 0)
        km_out_of_memory();
    return KM_OK;
}

KM_RESULT km_plan_save(const km_launch_request *request, json_t *reply, km_slice unread, int fd,
                       km_error *err) {
    KM_AUTO(km_strings_drop) km_strings pass = {0};
    KM_AUTO(km_strings_drop) km_strings set = {0};
    if (!km_json_to_strings(json_object_get(reply, "pass"), &pass) ||
        !km_json_to_strings(json_object_get(reply, "set"), &set))
        return km_fail(err, KM_E_CONTROL, MALFORMED);
    const char *home = choose_home();
    KM_AUTO(km_strings_drop) km_strings environment = {0};
    km_environment_compose(environ, home, &pass, &set, &environment);

    KM_AUTO(km_json_drop)
    json_t *plan = km_must(
        json_pack("{s:O, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:o, s:o*, s:o}", "reply", reply, "argv",
                  km_json_from_strings(request->argv), "environment", km_json_from_strings(&environment),
                  "labels", km_json_from_strings(request->labels), "home",
                  km_json_from_bytes(km_slice_of(home)), "own_paths", own_paths(request->protect), "unread",
                  km_json_from_bytes(unread), "publish", km_json_from_strings(request->publish), "quiet",
                  request->is_quiet, "host_variables", host_variables(), "result",
                  km_json_from_text(request->result_path), "hide", km_json_from_strings(request->hide)));
    KM_AUTO(km_free_drop) char *user_home = km_home_find();
    KM_TRY(settle_project_home(json_object_get(reply, "files"), user_home, err));
    if (user_home != NULL && json_object_set_new(plan, "user_home", km_json_from_text(user_home)) < 0)
        km_out_of_memory();
    if (request->socket_path != NULL)
        json_object_set_new(plan, "socket", km_json_from_text(request->socket_path));
    if (request->learn_command != NULL)
        json_object_set_new(plan, "learn", km_json_from_text(request->learn_command));
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_message_encode(plan, &text);
    return km_fd_write(fd, "the plan", km_buffer_slice(&text), err);
}

static bool read_shown(const json_t *files, km_plan *plan) {
    plan->shown = km_alloc((json_array_size(files) + 1) * sizeof *plan->shown);
    while (plan->shown_count < json_array_size(files)) {
        const json_t *given = json_array_get(files, plan->shown_count);
        km_shown_file *file = &plan->shown[plan->shown_count++];
        file->path = km_json_to_string(json_object_get(given, "path"));
        if (file->path == NULL || file->path[0] != '/' ||
            !km_json_to_bytes(json_object_get(given, "content"), &file->content))
            return false;
    }
    return true;
}

static bool read_reply(const json_t *reply, km_plan *plan) {
    const json_t *ca = json_object_get(reply, "ca");
    plan->ca_hashed_name = km_json_to_string(json_object_get(ca, "hashed_name"));
    plan->run_id = km_json_to_string(json_object_get(reply, "run"));
    return plan->run_id != NULL && km_plan_read_scope(reply, plan) && plan->ca_hashed_name != NULL &&
           strchr(plan->ca_hashed_name, '/') == NULL &&
           km_json_to_bytes(json_object_get(ca, "pem"), &plan->ca_pem) &&
           km_json_to_bytes(json_object_get(ca, "roots"), &plan->roots_pem) &&
           km_json_to_bytes(json_object_get(ca, "java_keystore"), &plan->java_keystore) &&
           read_shown(json_object_get(reply, "shown"), plan) &&
           km_json_to_strings(json_object_get(reply, "key_files"), &plan->key_files) &&
           km_json_to_strings(json_object_get(reply, "hide"), &plan->hide) &&
           km_json_to_strings(json_object_get(reply, "protect"), &plan->protect);
}

static bool read_request(const json_t *saved, km_plan *plan) {
    plan->is_quiet = json_is_true(json_object_get(saved, "quiet"));
    plan->home = km_json_to_string(json_object_get(saved, "home"));
    plan->socket_path = km_json_to_string(json_object_get(saved, "socket"));
    plan->learn_command = km_json_to_string(json_object_get(saved, "learn"));
    plan->result_path = km_json_to_string(json_object_get(saved, "result"));
    return plan->home != NULL &&
           km_json_to_strings(json_object_get(saved, "host_variables"), &plan->host_variables) &&
           km_json_to_strings(json_object_get(saved, "argv"), &plan->argv) && plan->argv.count > 0 &&
           km_json_to_strings(json_object_get(saved, "environment"), &plan->environment) &&
           km_json_to_strings(json_object_get(saved, "labels"), &plan->labels) &&
           km_json_to_strings(json_object_get(saved, "hide"), &plan->hide) &&
           km_json_to_strings(json_object_get(saved, "own_paths"), &plan->protect);
}

KM_RESULT km_plan_load(int fd, km_plan *plan, km_buffer *unread, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    if (lseek(fd, 0, SEEK_SET) < 0)
        return km_fail_errno(err, "cannot rewind the plan");
    KM_TRY(km_fd_read(fd, "the plan", 4 * KM_CONTROL_MAX_BYTES, &text, err));
    KM_AUTO(km_json_drop)
    json_t *saved = json_loadb(km_buffer_slice(&text).ptr, km_buffer_len(&text), 0, NULL);
    KM_AUTO(km_strings_drop) km_strings publish = {0};
    if (!km_json_to_strings(json_object_get(saved, "publish"), &publish) ||
        !km_json_to_bytes(json_object_get(saved, "unread"), unread) || !read_request(saved, plan) ||
        !read_reply(json_object_get(saved, "reply"), plan))
        return km_fail(err, KM_E_CONTROL, MALFORMED);
    KM_AUTO(km_free_drop) char *user_home = km_json_to_string(json_object_get(saved, "user_home"));
    KM_TRY(km_plan_settle_home(plan, user_home, err));
    return km_ports_parse(&publish, &plan->published, err);
}

void km_plan_drop(km_plan *plan) {
    km_strings_drop(&plan->argv);
    km_strings_drop(&plan->environment);
    km_strings_drop(&plan->labels);
    km_strings_drop(&plan->hide);
    km_strings_drop(&plan->protect);
    km_strings_drop(&plan->key_files);
    for (size_t i = 0; i < plan->shown_count; i++) {
        free(plan->shown[i].path);
        km_buffer_drop(&plan->shown[i].content);
    }
    free(plan->shown);
    km_buffer_drop(&plan->ca_pem);
    km_buffer_drop(&plan->roots_pem);
    km_buffer_drop(&plan->java_keystore);
    km_strings_drop(&plan->host_variables);
    km_plan_drop_scope(plan);
    free(plan->run_id);
    free(plan->result_path);
    free(plan->socket_path);
    free(plan->learn_command);
    free(plan->home);
    free(plan->ca_hashed_name);
    *plan = (km_plan){0};
}
