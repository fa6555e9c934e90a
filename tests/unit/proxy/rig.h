/* A keeper in a child process, with a policy and a folder of the test's own. */
#pragma once

#include "proxy/keeper/keeper.h"
#include "tests/unit/base/rig.h"

#define RIG_KEY "made-up-key-of-this-task"
#define WITH_KEEPER(test) cmocka_unit_test_setup_teardown(test, rig_start_keeper, rig_stop_keeper)

/* The policy's secrets, in order. The keeper serves the default task; THEIRS belongs to task "other". */
enum { RIG_OURS, RIG_THEIRS, RIG_OPTIONAL, RIG_SECRET_COUNT };

typedef struct {
    char *folder, *log_path;
    const km_policy *policy;
    int socket;
    pid_t pid; /* 0 once it has been waited for */
} keeper_rig;

int rig_start_keeper(void **state);
int rig_stop_keeper(void **state);
/* Its exit status. */
int rig_wait_for_keeper(keeper_rig *rig);
