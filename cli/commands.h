/* The subcommands, each in a file of its name. */
#pragma once

#include "cli/arguments.h"

extern const km_command km_command_run, km_command_demo, km_command_doctor, km_command_check,
    km_command_explain, km_command_log_verify;
