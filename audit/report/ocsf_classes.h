/* The classes of OCSF event that records become. */
#pragma once

#include "audit/report/ocsf_draft.h"

/* Gives the draft the class, activity and attributes that its record calls for. A record that lacks what its
 * class requires is a Base Event, so no fact is made up. `uid` is the event's, and is borrowed. */
void km_ocsf_classify(km_ocsf_draft *draft, json_t *uid);
