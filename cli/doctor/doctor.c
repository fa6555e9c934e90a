/* keymoat doctor */
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/trial.h"
#include "sandbox/caps/survey.h"

enum { NAME_COLUMNS = 22, DETAIL_COLUMN = NAME_COLUMNS + 7, LINE_COLUMNS = 100 };

/* Each stage is tried only if the one before has passed. */
typedef enum { ALWAYS, WITH_NAMESPACES, WITH_ALL_PARTS, WITH_SANDBOX } stage;

typedef struct {
    const char *name;
    km_trial *trial;
    stage needs;
    stage opens; /* the first stage that its failure rules out; ALWAYS if none */
    bool is_for_root;
    const char *use;
} check;

static const check checks[] = {
    {"kernel", km_check_kernel, ALWAYS, ALWAYS, false, "Linux 6.1 or later"},
    {"user namespaces", km_check_namespaces, ALWAYS, WITH_NAMESPACES, false, "hold the sandbox"},
    {"nftables redirect", km_check_redirect, WITH_NAMESPACES, WITH_ALL_PARTS, false,
     "leads all traffic to the proxy"},
    {"/proc mount", km_check_proc, WITH_NAMESPACES, WITH_ALL_PARTS, false,
     "shows only the sandbox's processes"},
    {"idmapped mounts", km_check_idmap, WITH_NAMESPACES, WITH_ALL_PARTS, true,
     "lend root's project to the sandbox"},
    {"Landlock", km_check_landlock, ALWAYS, WITH_ALL_PARTS, false, "confines the proxy"},
    {"seccomp notifications", km_check_notifications, ALWAYS, WITH_ALL_PARTS, false,
     "report commands and refused calls"},
    {"a whole launch", km_check_launch, WITH_ALL_PARTS, WITH_SANDBOX, false, "ran 'true'"},
    {"overlayfs", km_check_overlay, WITH_ALL_PARTS, ALWAYS, false, "for toolchains on PATH and 'files.read'"},
    {"command gate (ptrace)", km_check_gate, WITH_SANDBOX, ALWAYS, false, "for 'commands'"},
    {"gVisor (optional)", km_check_gvisor, WITH_SANDBOX, ALWAYS, false, "for 'isolation: gvisor'"},
};

static void show(const char *verdict, const char *name, const char *detail) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_text_add_printable(&text, km_slice_of(detail));
    size_t column = (size_t)printf("%-5s %-*s", verdict, NAME_COLUMNS, name);
    for (km_slice rest = km_buffer_slice(&text); rest.len > 0;) {
        km_slice word = km_slice_word(&rest);
        if (column >= DETAIL_COLUMN && column + 1 + word.len > LINE_COLUMNS)
            column = (size_t)printf("\n%*s", DETAIL_COLUMN - 1, "") - 1;
        column += (size_t)printf(" %.*s", KM_SLICE_ARGS(word));
    }
    putchar('\n');
    fflush(stdout); /* before the next fork */
}

/* Returns the last stage that was reached. */
static stage run_checks(void) {
    stage reached = WITH_SANDBOX;
    for (const check *each = checks; each < checks + KM_COUNT(checks); each++) {
        km_error err = {0};
        if (each->is_for_root && geteuid() != 0) {
            show("-", each->name, "only root needs them");
        } else if (each->needs > reached) {
            show("-", each->name, "not tried");
        } else if (!km_failed(km_trial_run(each->trial, &err))) {
            show("ok", each->name, each->use);
        } else {
            show(each->opens != ALWAYS ? "FAIL" : "no", each->name, err.reason);
            if (each->opens != ALWAYS)
                reached = KM_MIN(reached, each->opens - 1);
        }
    }
    return reached;
}

/* A reason ends with "; " and the fix. The caps tend to share theirs, which is shown once. */
static void show_finding(const char *name, const km_cap_finding *finding, const char **last_fix) {
    const char *fix = finding->is_available ? NULL : strrchr(finding->detail, ';');
    bool is_repeat = fix != NULL && strcmp(fix, *last_fix) == 0;
    show(finding->is_available ? "ok" : "no", name, is_repeat ? "the fix is the one above" : finding->detail);
    if (!finding->is_available)
        *last_fix = fix != NULL ? fix : "";
}

static void show_caps(void) {
    km_survey survey = km_caps_survey(getenv("XDG_RUNTIME_DIR"));
    const char *last_fix = "";
    for (km_cap cap = 0; cap <= KM_CAP_DISK; cap++) {
        char name[NAME_COLUMNS];
        snprintf(name, sizeof name, "cap %s", km_cap_name(cap));
        show_finding(name, &survey.caps[cap], &last_fix);
    }
    show_finding("freezer", &survey.freezer, &last_fix);
}

static int doctor(const km_arguments *arguments) {
    if (arguments->operands.count > 0) {
        km_say("doctor takes no arguments");
        return KM_EXIT_USAGE;
    }
    bool can_start = run_checks() == WITH_SANDBOX;
    show_caps();
    puts(can_start ? "\nA sandbox can start." : "\nNo sandbox can start until each FAIL is fixed.");
    return can_start ? KM_EXIT_YES : KM_EXIT_NO;
}

const km_command km_command_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "Say what this machine can enforce, and the fix for what it can't",
    .details = "Tries each thing as a launch would, as this user. It uses no network and leaves nothing\n"
               "behind. FAIL keeps every sandbox from starting; 'no' only those that ask for the thing.\n"
               "\n"
               "Exits with 0 if a sandbox can start, and 1 if not.\n",
    .usage_status = KM_EXIT_USAGE,
    .run = doctor,
};
