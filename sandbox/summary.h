/* Tells the user, at the end of a run, what was denied and how to allow it. */
#pragma once

#include <jansson.h>

/* `reply` is the proxy's reply to `finish`. */
/* A denial whose reason is part of `said`, which may be NULL, is left out. */
void km_summary_say(const json_t *reply, const char *said);
/* The releases that a `min_age` hid, which may be why a command failed. */
void km_summary_say_hidden(const json_t *reply);
