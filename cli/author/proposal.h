/* What a model proposes, checked and turned into YAML. The model writes JSON, and only the keys that
 * proposal_shape.c lists get through, so it has no way to say anything but a rule or a scenario. */
#pragma once

#include "cli/author/intent.h"

typedef struct {
    const km_sentence *const *items;
    size_t count;
} km_citation;

typedef struct {
    const char *list;    /* the task's key: "allow", "deny", "escalate" or "commands" */
    const char *members; /* what goes between the braces of a YAML map */
    km_citation cites;
} km_proposed_rule;

typedef struct {
    const char *question, *outcome; /* members likewise: the request or command, and what is expected */
    km_citation cites;
    bool is_late; /* it came with rules, so it is no independent check of them */
} km_scenario;

/* All zeroes but `intent` is an empty one. */
typedef struct {
    const km_intent *intent;
    km_arena arena;
    const km_proposed_rule *rules;
    size_t rule_count;
    const km_scenario *scenarios;
    size_t scenario_count;
} km_proposal;

/* Each takes all of an answer, or adds to `faults` and changes nothing. Scenarios are only ever added. */
void km_proposal_take_scenarios(km_proposal *proposal, km_slice answer, km_strings *faults);
/* The rules replace the earlier ones. */
void km_proposal_take_rules(km_proposal *proposal, km_slice answer, km_strings *faults);
void km_proposal_drop(km_proposal *proposal);

/* The parser's error or warning without its FILE:LINE:COLUMN, for a text that is in no file. */
const char *km_without_place(const char *message);
