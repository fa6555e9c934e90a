/* The keeper's answer to KM_ASK_TOKEN_LOCK: it locks a refresh token's file, and saves the next token there.
 */
#pragma once

#include "proxy/keeper/reply.h"

km_answer_fn km_answer_token_lock;
