/* Writes the audit log: records are chained by run, and gathered so that many go out in one append. */
#pragma once

#include "audit/mask.h"
#include "audit/signature.h"
#include "base/status.h"
#include "base/strings.h"
#include "rules/audit_settings.h"

/* One thread's way into a log file. */
typedef struct km_log km_log;
/* One run's records. */
typedef struct km_chain km_chain;

typedef struct {
    const char *run, *task;
    const char *trace, *tool; /* or NULL */
} km_chain_identity;

/* `fd` was opened with O_APPEND, and stays the caller's. */
km_log *km_log_new(int fd);
void km_log_free(km_log *log);
/* For the records from here on. Both are borrowed until the next call, and either may be NULL. */
void km_log_configure(km_log *log, const km_audit_settings *settings, const km_log_key *signer);
/* Puts the file of `next` under the number `fd`, between two appends of any thread. */
KM_RESULT km_log_switch_file(int fd, int next, km_error *err);
/* Appends what was gathered. On failure (KM_E_AUDIT_UNAVAILABLE) each chain falls back to its last record
 * that reached the file whole, and the others are dropped: their actions must not proceed. A later flush
 * may succeed, and the chain then says how many were lost. */
KM_RESULT km_log_flush(km_log *log, km_error *err);

/* Copies `identity` and borrows `mask`. A chain may be freed while its records wait for a flush. */
km_chain *km_chain_new(km_log *log, const km_chain_identity *identity, const km_mask *mask);
void km_chain_free(km_chain *chain);
/* As it was given, unmasked. It lasts as long as the chain. */
km_chain_identity km_chain_identity_of(const km_chain *chain);
/* How many bytes of this chain have been gathered so far. */
uint64_t km_chain_bytes(const km_chain *chain);
/* How many records follow the last signed one; 0 if the log has no signer. */
uint64_t km_chain_awaiting_signature(const km_chain *chain);

/* A record is begun, given its fields and ended, with no other call on its log in between. Kinds, names
 * and words are keymoat's own and are written as they are; all other text is masked and escaped. */
void km_record_begin(km_chain *chain, const char *kind, uint64_t unix_ms);
void km_record_word(km_chain *chain, const char *name, const char *word);
void km_record_text(km_chain *chain, const char *name, km_slice text);
void km_record_number(km_chain *chain, const char *name, uint64_t number);
void km_record_flag(km_chain *chain, const char *name, bool flag);
void km_record_list(km_chain *chain, const char *name, const char *const *items, size_t count);
/* An object, from KEY=VALUE strings. */
void km_record_map(km_chain *chain, const char *name, const km_strings *pairs);
/* The field `argv`, with the queries and user information of URLs cut off. */
void km_record_argv(km_chain *chain, const km_strings *argv);
/* With a signer, a run's first record is signed, and so is any that one of the next two ends. */
void km_record_end(km_chain *chain);
void km_record_end_checkpoint(km_chain *chain);
/* Ends the `exit` record instead. No later record will vouch for this one, so it gets a hash of its own. */
void km_record_end_run(km_chain *chain);
