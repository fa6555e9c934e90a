/* A `git` or `registry` rule allows only the requests that its protocol makes. */
#pragma once

#include "rules/question.h"

/* For a request whose path has no flaw. A rule that names no protocol has every endpoint. */
bool km_rule_has_endpoint(const km_rule *rule, const km_question *asked);
