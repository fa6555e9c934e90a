/* The settings with which git in the sandbox uses the fakes of secrets that have `git: true`. */
#pragma once

#include "proxy/secrets/keyring.h"

/* Adds GIT_CONFIG_PARAMETERS=... if there are any, with what the task sets it to at its end. That is the
 * variable of `git -c`, which leaves git's files and GIT_CONFIG_COUNT to the task. */
void km_git_config_add(const km_task *task, const km_keyring *keyring, km_strings *variables);
