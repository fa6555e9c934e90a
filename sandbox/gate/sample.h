/* The facts of a command that somebody wrote down, for `explain` and `tests`. */
#pragma once

#include "rules/command.h"

/* Goes by this process's PATH and working directory, as a launch from here would. Fails with KM_E_USAGE if
 * there is no such command. */
KM_RESULT km_exec_sample(const km_command_scope *scope, const km_files_scope *files, const km_strings *argv,
                         km_exec_facts *facts, km_error *err);
