/* The demo's temporary folder: a policy, the mock API's CA, the log, and a project for the sandbox. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

#define KM_DEMO_POLICY "policy.yaml"
#define KM_DEMO_CA "ca.pem"
#define KM_DEMO_LOG "audit.jsonl"
#define KM_DEMO_PROJECT "project"

/* Makes it, with the policy and the CA in it, and moves into its project. */
KM_RESULT km_demo_folder_make(km_slice policy, km_slice ca_pem, char **folder, km_error *err);
/* For KM_AUTO. */
void km_demo_folder_remove(char **folder);
