/* All that a launch needs to know, carried across the launcher's exec in a file in memory. */
#pragma once

#include "base/control/message.h"
#include "rules/caps.h"
#include "rules/monitor.h"
#include "rules/scope.h"
#include "sandbox/launcher.h"
#include "sandbox/publish/ports.h"

/* A key file, with fakes in it. */
typedef struct {
    char *path;
    km_buffer content;
} km_shown_file;

typedef struct {
    km_strings argv, environment, labels;
    km_strings hide, protect;
    km_strings key_files; /* these are in `hide` too */
    km_shown_file *shown;
    size_t shown_count;
    char *home; /* the user's, and the path of the empty one inside */
    km_buffer ca_pem, java_keystore;
    km_buffer roots_pem; /* if empty, the machine's own */
    char *ca_hashed_name;
    km_ports published;
    char *run_id;
    km_caps caps;
    km_files_scope files;
    km_command_scope commands;
    km_isolation isolation;
    bool watches[KM_SIGNAL_COUNT]; /* the policy names that signal, so it must be measured */
    bool may_freeze;               /* so there must be a freezer */
    km_strings host_variables;     /* NAME=value: the few of the user's that the launcher itself goes by */
    char *result_path;             /* or NULL */
    char *socket_path;             /* the server's, or NULL for a lone run */
    char *learn_command;           /* or NULL */
    bool is_quiet;
} km_plan;

/* Joins the request, the proxy's reply to `open` and what that lets in of this process's environment, and
 * writes them to `fd`. `unread` is what the proxy has sent since. */
KM_RESULT km_plan_save(const km_launch_request *request, json_t *reply, km_slice unread, int fd,
                       km_error *err);
KM_RESULT km_plan_load(int fd, km_plan *plan, km_buffer *unread, km_error *err);
void km_plan_drop(km_plan *plan);
