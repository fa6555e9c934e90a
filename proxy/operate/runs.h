/* The ops that show runs and stop them. */
#pragma once

#include "proxy/operate/errand.h"
#include "proxy/run.h"

/* listing.c */
km_errand_step km_op_ps;
/* Keeps the little of a launch that `ps` shows, masked. */
void km_run_keep_for_listing(km_run *run, const km_strings *argv, const km_strings *labels);

/* intervention.c */
km_errand_step km_op_freeze, km_op_thaw, km_op_kill;
