/* What each record becomes in the Open Cybersecurity Schema Framework (docs/export.md). */
#pragma once

#include "audit/digest.h"
#include "audit/report/event.h"

/* A valid event, whatever the record holds. The caller releases it. */
json_t *km_ocsf_event(const km_event *record, km_hasher *hasher);
