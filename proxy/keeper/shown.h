/* The keeper's answer to KM_ASK_SHOWN_FILES. */
#pragma once

#include "proxy/keeper/reply.h"

km_answer_fn km_answer_shown_files;
