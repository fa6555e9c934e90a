/* The subcommands, each in a file of its name. */
#pragma once

#include "cli/arguments.h"

extern const km_command km_command_run;
extern const km_command km_command_demo;
extern const km_command km_command_doctor;
extern const km_command km_command_check;
extern const km_command km_command_init;
extern const km_command km_command_explain;
extern const km_command km_command_presets;
extern const km_command km_command_compile;
extern const km_command km_command_learn;
extern const km_command km_command_serve;
extern const km_command km_command_attach;
extern const km_command km_command_token;
extern const km_command km_command_ca_init;
extern const km_command km_command_log;
extern const km_command km_command_report;
extern const km_command km_command_log_verify;
extern const km_command km_command_ps;
extern const km_command km_command_freeze;
extern const km_command km_command_thaw;
extern const km_command km_command_kill;
extern const km_command km_command_pending;
extern const km_command km_command_approve;
extern const km_command km_command_deny;
