/* Adds to a policy what one task or tool is seen to need. Each step reads the policy as the last left it. */
#pragma once

#include "cli/arguments.h"
#include "cli/author/draft.h"
#include "cli/author/evidence.h"
#include "cli/author/notes.h"

typedef struct {
    const km_arguments *arguments;
    const km_evidence *evidence; /* sorted */
    km_draft draft;
    const km_policy *policy; /* what the draft says */
    km_notes left_out, were_denied;
} km_learner;

typedef struct {
    km_learner *learner;
    const km_history *history;
    const char *title;
    const km_task *task; /* or tool, in the learner's policy */
    bool is_new;         /* the policy didn't have it */
    km_arena arena;
} km_lesson;

/* `learner` has its arguments, evidence and draft. */
KM_RESULT km_learn(km_learner *learner, km_error *err);
void km_learner_drop(km_learner *learner);

/* The steps, in their order. */
KM_RESULT km_learn_presets(km_lesson *lesson, km_error *err);
KM_RESULT km_learn_secrets(km_lesson *lesson, km_error *err);
KM_RESULT km_learn_rules(km_lesson *lesson, km_error *err);
KM_RESULT km_learn_commands(km_lesson *lesson, km_error *err);
KM_RESULT km_learn_caps(km_lesson *lesson, km_error *err);

typedef struct {
    km_draft_entry *items;
    size_t count;
} km_proposals;

/* Sets `task`, to NULL if the policy has none such. */
void km_lesson_find_task(km_lesson *lesson);
/* Copies the value. `fates` are the caveats of all that it is for, and choose its comment. */
void km_lesson_propose(km_lesson *lesson, km_proposals *proposals, km_slice value, unsigned fates);
/* Adds to a list of the lesson's own, or of its task. What would make the policy invalid is left out. */
KM_RESULT km_lesson_append(km_lesson *lesson, const char *key, bool is_inherited, km_proposals proposals,
                           km_error *err);
/* Sets a key, likewise. */
KM_RESULT km_lesson_set(km_lesson *lesson, km_key_path path, km_draft_entry entry, km_error *err);
/* The way to one of its own keys, and perhaps to a key in that. */
km_key_path km_lesson_path(km_lesson *lesson, const char *key, const char *inner_key);
/* NULL unless the lesson is of a tool. */
const km_task *km_lesson_parent(const km_lesson *lesson);
/* Is it a tool that would lose its task's rules by having its own? */
bool km_lesson_inherits_rules(const km_lesson *lesson);
bool km_lesson_uses(const km_lesson *lesson, const char *preset);

void km_lesson_leave_out(km_lesson *lesson, const km_sighting *seen, const char *why);
/* True, with a note, for what was refused or never let through. */
bool km_lesson_skips(km_lesson *lesson, const km_sighting *seen);
/* Holds the verdicts from before and after the additions against what was meant. */
KM_RESULT km_lesson_confirm(km_lesson *lesson, const km_sighting *seen, km_decision before, km_decision after,
                            km_error *err);
