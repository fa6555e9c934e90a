/* The records of a run's start and end, and of its execs. */
#include "cli/author/witness_state.h"

/* `upload` counts the heads of requests too, which the log doesn't. */
#define USUAL_HEAD_BYTES KM_KIB(2)

static bool has_flag(const km_witness *witness, const char *name) {
    return json_is_true(json_object_get(witness->record, name));
}

static const char *argument_of(const km_witness *witness, size_t index) {
    const char *text = json_string_value(json_array_get(json_object_get(witness->record, "argv"), index));
    return text != NULL ? text : "";
}

static const char *name_in(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

/* A script that starts "#!/usr/bin/env node" takes two execs, and its own rule covers both. */
static bool is_brought_by_env(const km_witness *witness, const char *program) {
    km_witnessed_run *run = witness->run;
    uint64_t pid = 0;
    if (!km_witness_count(witness->record, "pid", &pid) || pid == 0)
        return false;
    bool is_awaited = false;
    for (size_t i = 0; i < KM_COUNT(run->env_pids); i++)
        if (run->env_pids[i] == pid) {
            run->env_pids[i] = 0;
            is_awaited = true;
        }
    const char *interpreter = argument_of(witness, 1);
    if (has_flag(witness, "script_fixed") && strcmp(name_in(program), "env") == 0 && interpreter[0] != '-' &&
        strpbrk(interpreter, "= ") == NULL)
        run->env_pids[run->env_count++ % KM_COUNT(run->env_pids)] = pid;
    return is_awaited && !has_flag(witness, "writable") && km_witness_says(witness, "decision", "allow");
}

const char *km_witness_exec(const km_witness *witness) {
    const char *program = km_witness_text(witness->record, "program");
    const char *script = km_witness_text(witness->record, "script");
    const char *project = witness->run->project;
    if (program[0] == '\0')
        return km_witness_says(witness, "decision", "deny") ? NULL : "it names no program";
    bool is_brought = is_brought_by_env(witness, program);
    if (script[0] != '\0') {
        km_witness_decision(witness, (km_sighting){KM_SIGHTING_PROGRAM, .path = script, .project = project,
                                                   .called = {name_in(argument_of(witness, 1)),
                                                              name_in(argument_of(witness, 2))},
                                                   .is_writable = has_flag(witness, "script_writable")});
        is_brought = has_flag(witness, "script_fixed") || km_witness_fate(witness) == KM_FATE_REFUSED;
    }
    if (!is_brought)
        km_witness_decision(witness, (km_sighting){KM_SIGHTING_PROGRAM, .path = program, .project = project,
                                                   .called = {name_in(argument_of(witness, 0))},
                                                   .is_writable = has_flag(witness, "writable")});
    return NULL;
}

static bool has_control(const km_witness *witness, const char *prefix, const char *name) {
    const json_t *controls = json_object_get(witness->record, "controls");
    for (size_t i = 0; i < json_array_size(controls); i++) {
        const char *text = json_string_value(json_array_get(controls, i));
        km_slice control = km_slice_of(text != NULL ? text : "");
        control = km_slice_cut(&control, '=');
        if (km_slice_starts(control, km_slice_of(prefix)) &&
            km_slice_eq(km_slice_skip(control, strlen(prefix)), km_slice_of(name)))
            return true;
    }
    return false;
}

static bool had_cgroup_for(const km_witness *witness, km_cap cap) {
    return has_control(witness, "default:", km_cap_name(cap)) ||
           has_control(witness, "cap:", km_cap_name(cap));
}

const char *km_witness_start(const km_witness *witness) {
    km_witnessed_run *run = witness->run;
    bool has_gvisor = has_control(witness, "", "gvisor");
    bool is_launched = has_gvisor || has_control(witness, "", "seccomp");
    run->project = km_evidence_keep(witness->evidence, km_witness_text(witness->record, "folder"));
    witness->history->has_gvisor_runs |= has_gvisor;
    witness->history->has_outside_runs |= !is_launched;
    /* These need nothing, or else are measured only where they can be enforced. */
    run->is_enforceable[KM_CAP_REQUESTS] = run->is_enforceable[KM_CAP_UPLOAD] = true;
    run->is_enforceable[KM_CAP_WALL] = run->is_enforceable[KM_CAP_CPU_TIME] = is_launched;
    run->is_enforceable[KM_CAP_DISK] = is_launched;
    run->is_enforceable[KM_CAP_MEMORY] = had_cgroup_for(witness, KM_CAP_MEMORY);
    run->is_enforceable[KM_CAP_PROCESSES] = had_cgroup_for(witness, KM_CAP_PROCESSES) && !has_gvisor;
    return NULL;
}

const char *km_witness_cap(const km_witness *witness) {
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++)
        if (km_witness_says(witness, "cap", km_cap_name(cap)))
            (km_witness_says(witness, "action", "skip") ? witness->history->is_unmeasured
                                                        : witness->history->was_reached)[cap] = true;
    return NULL;
}

const char *km_witness_exit(const km_witness *witness) {
    static const char *const totals[KM_CAP_COUNT] = {[KM_CAP_WALL] = "ms",
                                                     [KM_CAP_CPU_TIME] = "cpu_ms",
                                                     [KM_CAP_MEMORY] = "memory_peak",
                                                     [KM_CAP_PROCESSES] = "processes_peak",
                                                     [KM_CAP_DISK] = "disk",
                                                     [KM_CAP_REQUESTS] = "requests",
                                                     [KM_CAP_UPLOAD] = "sent"};
    km_history *history = witness->history;
    if (witness->run->project == NULL)
        return NULL;
    uint64_t used[KM_CAP_COUNT] = {0};
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++)
        history->is_unmeasured[cap] |=
            !witness->run->is_enforceable[cap] || !km_witness_count(witness->record, totals[cap], &used[cap]);
    used[KM_CAP_UPLOAD] += KM_MIN(used[KM_CAP_REQUESTS], UINT32_MAX) * USUAL_HEAD_BYTES;
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++)
        history->most_used[cap] = KM_MAX(history->most_used[cap], used[cap]);
    history->has_ended_runs = true;
    return NULL;
}
