/* What the readers of each kind of record share. */
#pragma once

#include "cli/author/witness.h"

enum { KM_WITNESS_ENV_EXECS = 8 };

typedef struct {
    const char *project; /* NULL until its `run` record is read */
    bool is_enforceable[KM_CAP_COUNT];
    uint64_t env_pids[KM_WITNESS_ENV_EXECS]; /* where env is about to start a script's interpreter */
    size_t env_count;
} km_witnessed_run;

typedef struct {
    km_evidence *evidence;
    km_history *history;
    km_witnessed_run *run;
    const json_t *record;
} km_witness;

/* False unless the member is a whole number from 0 to 2^53. */
bool km_witness_count(const json_t *record, const char *name, uint64_t *out);
bool km_witness_says(const km_witness *witness, const char *name, const char *text);
/* The fate that the record's decision gives, which may be none. */
unsigned km_witness_fate(const km_witness *witness);
/* Notes the record's decision about `seen`. */
void km_witness_decision(const km_witness *witness, km_sighting seen);

/* One for each kind of record, with the result of km_witness_read. */
const char *km_witness_request(const km_witness *witness);
const char *km_witness_connection(const km_witness *witness);
const char *km_witness_lookup(const km_witness *witness);
const char *km_witness_alert(const km_witness *witness);
const char *km_witness_exec(const km_witness *witness);
const char *km_witness_start(const km_witness *witness);
const char *km_witness_cap(const km_witness *witness);
const char *km_witness_exit(const km_witness *witness);
