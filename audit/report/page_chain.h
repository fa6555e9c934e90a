/* What the page says of the log's integrity. It must never claim more than the verifier has shown. */
#pragma once

#include "audit/reader.h"
#include "audit/verify.h"

typedef struct km_chain_check km_chain_check;

km_chain_check *km_chain_check_new(void);
void km_chain_check_free(km_chain_check *check);
km_verifier *km_chain_check_verifier(km_chain_check *check);
/* `fault` is why the page leaves this entry out, or NULL. */
KM_RESULT km_chain_check_take(km_chain_check *check, const char *path, const km_log_entry *entry,
                              const char *fault, km_error *err);
/* Returns the state in a few words. Call it before drawing. */
const char *km_chain_check_finish(km_chain_check *check, bool allows_open);
void km_chain_check_draw_card(km_buffer *out, const km_chain_check *check);
/* Findings that cast doubt on the rest belong before it. */
bool km_chain_check_is_urgent(const km_chain_check *check);
void km_chain_check_draw(km_buffer *out, const km_chain_check *check);
