/* A CA folder on disk: making one, and reading its two files. */
#pragma once

#include <time.h>

#include "base/buffer.h"
#include "base/status.h"

#define KM_CA_CERTIFICATE_NAME "ca.pem"
#define KM_CA_KEY_NAME "ca.key"

typedef struct {
    km_buffer certificate, key; /* PEM */
} km_ca_files;

/* The folder may exist, but neither file. A failure leaves nothing behind. */
KM_RESULT km_ca_folder_init(const char *folder, time_t now, km_error *err);
/* Refuses a key that others can read. Drop `out` even after a failure. */
KM_RESULT km_ca_folder_read(const char *folder, km_ca_files *out, km_error *err);
void km_ca_files_drop(km_ca_files *files);
