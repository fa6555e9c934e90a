/* The state that the verifier's files share. For nobody else. */
#pragma once

#include <inttypes.h>

#include "audit/digest.h"
#include "audit/reader.h"
#include "audit/verify.h"
#include "base/memory.h"

#define uthash_fatal(message) km_out_of_memory()
#include <uthash.h>

typedef struct {
    const char *path;
    uint64_t line;
} km_place;

/* What checking needs to know of a record. */
typedef struct {
    km_place at;
    km_slice bytes, run, prev, signer;
    uint64_t seq, lost;
    km_digest digest;
    bool is_exit, is_seal_broken;
} km_checked_record;

typedef struct {
    char *id;
    uint64_t seq;              /* of the record that the next should follow */
    km_digest last;            /* of that record */
    km_place at;               /* of that record */
    km_digest stray;           /* of the latest that was out of place */
    uint64_t unsigned_records; /* since the last that a trusted key signed */
    bool has_stray, has_ended, is_partial, has_signature, has_signature_fault;
    UT_hash_handle hh;
} km_checked_run;

/* A torn fragment that no record has vouched for yet. */
typedef struct {
    km_place at;
    km_digest digest;
} km_fragment;

enum { KM_MAX_OPEN_FRAGMENTS = 1024 };

struct km_verifier {
    FILE *out;
    km_hasher hasher;
    km_checked_run *runs;
    const km_log_key *keys;
    size_t key_count;
    bool allows_partial, has_seen_signature;
    km_fragment fragments[KM_MAX_OPEN_FRAGMENTS];
    size_t fragment_count;
    uint64_t records, faults, torn, vouched, lost, signatures;
    uint64_t open_runs, partial_runs; /* known at the finish */
};

/* verify_findings.c */
/* `run` may be NULL. Frees `message`. */
void km_verifier_report(const km_verifier *verifier, km_place at, const km_checked_run *run, char *message);
#define KM_NOTE(verifier, at, run, ...) km_verifier_report(verifier, at, run, km_format(__VA_ARGS__))
#define KM_FAULT(verifier, ...) ((verifier)->faults++, KM_NOTE(verifier, __VA_ARGS__))

static inline const char *km_plural_s(uint64_t count) {
    return count == 1 ? "" : "s";
}

/* verify_chain.c */
/* Checks the record's place in its run's chain, and returns the run; NULL if the record is out of place. */
km_checked_run *km_verifier_link(km_verifier *verifier, const km_checked_record *next);

/* verify_signatures.c */
void km_verifier_check_signature(km_verifier *verifier, km_checked_run *run, const km_checked_record *next);
/* Returns how many of the run's records no signature covers, where that is no fault. */
uint64_t km_verifier_close_signatures(km_verifier *verifier, const km_checked_run *run);

/* verify_fragments.c */
void km_verifier_add_fragment(km_verifier *verifier, km_place at, km_slice bytes);
/* `torn` is a record's field of that name, or NULL. */
void km_verifier_vouch(km_verifier *verifier, const km_checked_run *run, const json_t *torn);
void km_verifier_close_fragments(km_verifier *verifier);
