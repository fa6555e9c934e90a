/* Loads a run's secrets: first the seed of lasting fakes, then each supply, then the files that show fakes.
 */
#pragma once

#include "proxy/run.h"

/* Embedded in its owner, which sets the first two members. */
typedef struct km_key_loader km_key_loader;
struct km_key_loader {
    km_run *run;
    /* `err` is NULL when all are loaded. That may be before km_key_loader_start returns. */
    void (*on_done)(km_key_loader *loader, const km_error *err);
    size_t loaded;
    km_job job;
};

void km_key_loader_start(km_key_loader *loader);
void km_key_loader_cancel(km_key_loader *loader);
