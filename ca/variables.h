/* The variables that tell clients where to find the CA. */
#pragma once

#include "base/strings.h"

/* Adds them as NAME=value. The bundle has all roots to trust; the other file needs only the CA. */
void km_ca_variables_add(const char *bundle_path, const char *ca_path, km_strings *variables);
