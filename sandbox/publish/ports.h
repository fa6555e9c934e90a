/* The ports that `--publish` names. */
#pragma once

#include "base/status.h"
#include "base/strings.h"

enum { KM_PORTS_MAX = 64 };

typedef struct {
    uint16_t on_host, inside;
} km_port_pair;

typedef struct {
    km_port_pair items[KM_PORTS_MAX];
    size_t count;
} km_ports;

/* Each text is PORT or HOST_PORT:PORT. */
KM_RESULT km_ports_parse(const km_strings *texts, km_ports *out, km_error *err);
/* Adds "publish:PORT" or "publish:HOST_PORT:PORT" for each. */
void km_ports_add_controls(const km_ports *ports, km_strings *controls);
