#include "cli/author/compile_loop.h"

#include "base/memory.h"
#include "base/text.h"
#include "cli/author/llm_chat.h"
#include "cli/author/prompts.h"

typedef struct {
    const km_llm *llm;
    const km_compile_base *base;
    km_proposal *proposal;
    km_buffer *text;
    km_faults *faults;
    unsigned repairs; /* in both conversations together */
} compiler;

typedef km_status answer_judge(compiler *self, km_slice answer, km_error *err);

/* What is wrong with an answer's form holds only the model's own words. */
static bool is_well_formed(km_faults *faults) {
    for (size_t i = 0; i < faults->for_model.count; i++)
        km_strings_add(&faults->for_user, km_slice_of(faults->for_model.items[i]));
    return faults->for_model.count == 0;
}

static KM_RESULT judge_scenarios(compiler *self, km_slice answer, km_error *err) {
    (void)err;
    km_proposal_take_scenarios(self->proposal, answer, &self->faults->for_model);
    is_well_formed(self->faults);
    return KM_OK;
}

static KM_RESULT judge_rules(compiler *self, km_slice answer, km_error *err) {
    km_proposal_take_rules(self->proposal, answer, &self->faults->for_model);
    if (!is_well_formed(self->faults))
        return KM_OK;
    km_buffer_clear(self->text);
    KM_TRY(km_compiled_write(self->base, self->proposal, self->text, err));
    km_compiled_verify(self->base, self->proposal, km_buffer_slice(self->text), self->faults);
    return KM_OK;
}

static KM_RESULT converse(compiler *self, const char *instructions, answer_judge *judge, km_error *err) {
    KM_AUTO(km_llm_chat_drop) km_llm_chat chat = {.llm = self->llm, .instructions = instructions};
    KM_AUTO(km_buffer_drop) km_buffer message = {0};
    km_prompt_intent(self->proposal->intent, &message);
    for (;;) {
        KM_AUTO(km_llm_answer_drop) km_llm_answer answer = {0};
        km_faults_drop(self->faults);
        KM_TRY(km_llm_chat_ask(&chat, km_buffer_slice(&message), &answer, err));
        if (answer.mishap != NULL) { /* asking again would cost as much, and end the same */
            km_strings_adopt(&self->faults->for_user, km_format("the model %s", answer.mishap));
            return KM_OK;
        }
        KM_TRY(judge(self, km_buffer_slice(&answer.text), err));
        size_t count = self->faults->for_user.count;
        if (count == 0 || self->repairs == KM_MAX_REPAIRS)
            return KM_OK;
        km_say("the answer has %zu fault%s; asking for repair %u of %d", count, count == 1 ? "" : "s",
               ++self->repairs, KM_MAX_REPAIRS);
        km_buffer_clear(&message);
        km_prompt_repair(&self->faults->for_model, &message);
    }
}

/* Two conversations, so that neither the scenarios nor the first rules are written to fit the other. */
KM_RESULT km_compile_loop(const km_llm *llm, const km_compile_base *base, km_proposal *proposal,
                          km_buffer *text, km_faults *faults, km_error *err) {
    compiler self = {llm, base, proposal, text, faults, 0};
    km_say("asking %s at %s for scenarios", llm->model, llm->endpoint.origin.host.text);
    KM_TRY(converse(&self, km_scenario_instructions, judge_scenarios, err));
    if (faults->for_user.count > 0)
        return KM_OK;
    km_say("asking for rules");
    return converse(&self, km_rule_instructions, judge_rules, err);
}
