/* A refresh that a program in the sandbox attempts, and the answer that it gets from keymoat. */
#pragma once

#include "proxy/tokens/login.h"

#define KM_REFRESH_MAX_BYTES KM_KIB(64)

/* `body` is JSON or a form. The answer is JSON, and holds the fakes that the sandbox has already. */
KM_RESULT km_refresh_answer(const km_run *run, const km_request_facts *request, km_slice body,
                            km_buffer *answer, km_error *err);
