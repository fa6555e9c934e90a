/* Works out what the kernel will run for an exec, and the facts that it is decided on. */
#pragma once

#include "sandbox/gate/catalogue.h"

typedef struct {
    km_exec_facts facts;
    km_found program; /* what the kernel will load */
} km_forecast;

#define KM_NO_FORECAST ((km_forecast){.program = KM_FOUND_NOTHING})

/* `file`, which it takes over, is what the exec names as `name`. `catalogue` is NULL if execs aren't gated.
 * Returns 0, or the errno with which the kernel would fail the exec before it ran anything. */
int km_forecast_make(km_forecast *forecast, const km_catalogue *catalogue, km_viewpoint *from, km_found file,
                     const char *name, const km_strings *argv);
void km_forecast_drop(km_forecast *forecast);
/* Takes `reason` over. The first one stands, and NULL is none. */
void km_forecast_refuse(km_forecast *forecast, char *reason);
