/* The keeper's answers that read a source. */
#pragma once

#include "proxy/keeper/reply.h"

/* For KM_ASK_SECRET, KM_ASK_REFRESH_TOKEN and KM_ASK_PROXY_AUTH. */
km_answer_fn km_answer_source;
/* Reads a source that is a file, here and now, and attaches the reading. */
KM_RESULT km_attach_file_reading(km_call *call, const km_secret_spec *spec, const km_source *source,
                                 km_error *err);
