#include <stdlib.h>

#include "rules/command.h"

static void program_drop(km_program *program) {
    free(program->path);
    km_strings_drop(&program->names);
    km_strings_drop(&program->called);
    km_strings_drop(&program->folders);
}

void km_exec_facts_drop(km_exec_facts *facts) {
    km_strings_drop(&facts->argv);
    program_drop(&facts->program);
    program_drop(&facts->script);
    for (size_t i = 0; i < facts->under_count; i++) {
        free(facts->under[i].folder);
        free(facts->under[i].indexes);
    }
    free(facts->under);
    free(facts->refusal);
    *facts = (km_exec_facts){0};
}
