/* The presets: policies for known services, built in from the YAML files in this folder. Each is a whole
 * policy, whose default task is what `use` adds. */
#pragma once

#include "base/buffer.h"
#include "rules/policy.h"

typedef struct {
    const char *name;
    const char *source;       /* the file, with any blanks for a registry */
    km_package_client client; /* that says what goes in the blanks, or NONE */
    bool needs_key;           /* a run can't start without one of its secrets, even if each is optional */
    const char *variables;    /* from which it takes a key, with spaces between; may be empty */
} km_preset;

enum { KM_PRESET_COUNT = 9, KM_PRESET_SECRET_COUNT = 16 /* at most, in all of them */ };

extern const km_preset km_presets[KM_PRESET_COUNT];

/* An unknown name is an error that lists the known ones. */
KM_RESULT km_preset_find(km_slice name, const km_preset **out, km_error *err);
/* From the first line of its file. */
km_slice km_preset_summary(const km_preset *preset);
/* Adds the policy. `registry` is from km_registry_url_clean; without one the blanks get a name under
 * .invalid. */
KM_RESULT km_preset_write(const km_preset *preset, const char *registry, km_buffer *out, km_error *err);
