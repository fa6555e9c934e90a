/* A run's approvals from the inside, shared by the files of this folder. */
#pragma once

#include "proxy/approvals/approval.h"

enum { KM_MAX_PENDING = 64, KM_MAX_STANDING = 256 };

/* A pending approval. */
typedef struct km_question {
    km_approval *approval;
    km_asker asker;
    km_matter matter;
    km_digest scope;
    uint64_t asked_ms, timeout_ms;
    size_t shown_bytes, charged;
    bool is_announced;
    struct km_question *prev, *next;
} km_question;

/* A person's word. */
typedef struct {
    char id[KM_APPROVAL_ID_LEN + 1]; /* of the approval that it was given for */
    km_caller by;
    bool allows, is_for_run;
} km_answer;

typedef struct {
    km_digest scope;
    km_answer answer;
} km_standing_answer;

/* A run has one from its first escalation until it is closed. */
typedef struct km_desk {
    km_run *run;
    km_question *questions; /* oldest first */
    size_t body_bytes;
    km_standing_answer *standing;
    size_t standing_count;
    km_hasher hasher;
    km_timer *tick;
    km_job announce_job;
    uint64_t
        announced_until_ms; /* each announcement moves it on; it may run only a burst ahead of the clock */
} km_desk;

/* desk.c */
km_desk *km_desk_of(km_run *run);
/* Takes the question over. */
void km_desk_add(km_desk *desk, km_question *question);
void km_desk_remove(km_desk *desk, km_question *question);
/* NULL unless it is pending. */
km_question *km_desk_find(const km_run *run, const char *id);
/* Settles those whose time is up or whose client has gone. */
void km_desk_sweep(km_desk *desk);
/* Only once its own record is written may it be shown, or answered. */
bool km_question_is_open(const km_question *question);
uint64_t km_question_left_ms(const km_question *question);

/* outcome.c. Each but the first puts the outcome on record and frees the question. */
void km_answer_apply(const km_answer *answer, km_verdict *verdict);
void km_question_answer(km_question *question, const km_answer *answer);
void km_question_expire(km_question *question);
void km_question_withdraw(km_question *question, const char *why);

/* announce.c */
void km_desk_announce(km_desk *desk);
