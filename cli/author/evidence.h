/* What logs show of each task and tool, with every repetition counted once. */
#pragma once

#include "rules/caps.h"
#include "rules/index.h"

typedef enum {
    KM_SIGHTING_KEY,     /* `name` is a secret that was swapped in for the host */
    KM_SIGHTING_REQUEST, /* `name` is its method */
    KM_SIGHTING_RELAY,   /* `name` is its protocol */
    KM_SIGHTING_CONTACT, /* a lookup or a connection, which by itself needs no rule */
    KM_SIGHTING_PROGRAM, /* a file that `commands` must match */
} km_sighting_kind;

/* What became of it, at one time or another. */
enum {
    KM_FATE_ALLOWED = 1 << 0,
    KM_FATE_RULED = 1 << 1,    /* by a policy's rule, rather than an option */
    KM_FATE_LACKED = 1 << 2,   /* it was denied only for lack of a rule */
    KM_FATE_APPROVED = 1 << 3, /* by a person */
    KM_FATE_REFUSED = 1 << 4,  /* on purpose; this outweighs the others */
};

/* No text in it is NULL. */
typedef struct {
    km_sighting_kind kind;
    const char *host, *name, *path;
    uint16_t port;
    const char *project;   /* of a program: the folder of its run */
    const char *called[2]; /* names that it may have on PATH */
    bool is_writable;
    unsigned fates;
    const char *code;   /* that it was refused with, or else last stopped with */
    const char *preset; /* whose rule allowed it */
    bool is_proposed;
} km_sighting;

/* The runs of one task, or of one of its tools. */
typedef struct {
    const char *task, *tool; /* `tool` is "" for none */
    km_sighting **sightings;
    size_t count;
    km_index bans;         /* from HOST or HOST:PORT to the code that all of it was refused with */
    km_index suspects;     /* the hosts that a key was wrongly aimed at */
    bool has_outside_runs; /* of `attach` or a token, where no launcher applies `commands` or its caps */
    bool has_gvisor_runs;
    bool has_ended_runs;
    uint64_t most_used[KM_CAP_COUNT];
    bool is_unmeasured[KM_CAP_COUNT]; /* or it couldn't be enforced, in some run */
    bool was_reached[KM_CAP_COUNT];
} km_history;

/* All zeroes is empty. */
typedef struct {
    km_arena arena;
    size_t bytes;
    km_index known; /* histories, sightings, runs and approvals */
    km_history **histories;
    size_t count;
} km_evidence;

km_history *km_evidence_history(km_evidence *evidence, const char *task, const char *tool);
/* The one that is like `seen`, which is added if there is none. NULL texts in `seen` count as "". */
km_sighting *km_evidence_sighting(km_evidence *evidence, km_history *history, km_sighting seen);
/* Zeroed memory that goes by `key`. `is_new` may be NULL. */
void *km_evidence_slot(km_evidence *evidence, const char *key, size_t size, bool *is_new);
const char *km_evidence_keep(km_evidence *evidence, const char *text);
/* Fails once it holds as much as it may. */
KM_RESULT km_evidence_check_room(const km_evidence *evidence, km_error *err);
/* After this, its order doesn't depend on that of the records. */
void km_evidence_sort(km_evidence *evidence);
void km_evidence_drop(km_evidence *evidence);

/* Was it let through, or would it have been but for a missing rule? */
static inline bool km_sighting_is_wanted(const km_sighting *seen) {
    return seen->fates != 0 && (seen->fates & KM_FATE_REFUSED) == 0;
}

/* Of one that is wanted: the fate that a reader of its rule should know of, or 0. */
static inline unsigned km_sighting_caveat(const km_sighting *seen) {
    if ((seen->fates & KM_FATE_ALLOWED) != 0)
        return 0;
    return (seen->fates & KM_FATE_APPROVED) != 0 ? KM_FATE_APPROVED : KM_FATE_LACKED;
}

/* Marks it as having a rule proposed for it, and returns its caveat. */
static inline unsigned km_sighting_take(km_sighting *seen) {
    seen->is_proposed = true;
    return km_sighting_caveat(seen);
}
