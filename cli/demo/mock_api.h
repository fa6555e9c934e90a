/* The demo's API: an HTTPS server on the loopback that says whether it got the real key. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/status.h"

#define KM_DEMO_HOST "api.example.test"

/* Starts it as a child process, and adds its CA's certificate to `ca_pem`. */
KM_RESULT km_mock_api_start(const char *real_key, km_buffer *ca_pem, pid_t *child, km_error *err);
/* For KM_AUTO; does nothing while `*child` is 0. */
void km_mock_api_stop(pid_t *child);
