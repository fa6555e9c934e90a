/* Takes in a registry's document: decodes and outlines it, a piece in each turn, within the run's budget. */
#pragma once

#include "proxy/registry/outline.h"
#include "proxy/wire/http.h"
#include "proxy/wire/share.h"
#include "rules/registry/demand.h"

typedef struct km_intake km_intake;

/* Called once, from a job. `failure` is NULL if the outline is ready. It may free the intake. */
typedef void km_intake_fn(void *owner, const km_error *failure);

/* `demand` must outlive it. */
km_intake *km_intake_new(km_share *share, const km_package_demand *demand, km_intake_fn *on_done,
                         void *owner);
KM_RESULT km_intake_begin(km_intake *intake, const km_head *response, km_error *err);
KM_RESULT km_intake_add(km_intake *intake, km_slice data, km_error *err);
void km_intake_end(km_intake *intake);
/* A page in HTML has been turned into JSON. */
km_outline *km_intake_outline(km_intake *intake);
/* Frees it, if there is one, and leaves NULL. */
void km_intake_drop(km_intake **intake);
