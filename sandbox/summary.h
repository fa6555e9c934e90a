/* Tells the user, at the end of a run, what was denied and how to allow it. */
#pragma once

#include <jansson.h>

/* `reply` is the proxy's reply to `finish`. */
void km_summary_say(const json_t *reply);
