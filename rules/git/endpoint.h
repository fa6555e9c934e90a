/* The requests of git's smart HTTP protocol. */
#pragma once

#include "rules/decide.h"
#include "rules/path.h"

/* Is it one of them, spelt so that no server could take it for anything else? */
bool km_git_is_endpoint(const km_request_facts *request, const km_path *path);
