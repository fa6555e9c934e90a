/* A conversation with a model, in either API. */
#pragma once

#include "cli/author/llm_answer.h"
#include "cli/author/llm_post.h"

typedef struct {
    const km_llm *llm;
    const char *instructions;
    km_strings turns; /* the user's and the model's, alternately */
} km_llm_chat;

/* Sends all that was said so far, and then `text`. */
KM_RESULT km_llm_chat_ask(km_llm_chat *chat, km_slice text, km_llm_answer *out, km_error *err);
void km_llm_chat_drop(km_llm_chat *chat);
