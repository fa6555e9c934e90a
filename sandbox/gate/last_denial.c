#include "sandbox/gate/last_denial.h"

enum { SEARCH_MS = 10000, MAX_NAMES = 64 };

void km_last_denial_set(km_last_denial *last, km_exec *exec) {
    km_last_denial_drop(last);
    last->exec = exec;
    last->search_end = km_deadline_after(SEARCH_MS);
    km_strings_add(&last->names, km_slice_of(exec->name));
}

bool km_last_denial_covers(km_last_denial *last, const km_exec *exec) {
    if (last->exec == NULL || exec->thread != last->exec->thread)
        return false;
    if (km_deadline_left_ms(last->search_end) == 0 || last->names.count == MAX_NAMES ||
        km_strings_has(&last->names, exec->name) || !km_exec_repeats(exec, last->exec)) {
        km_last_denial_drop(last);
        return false;
    }
    km_strings_add(&last->names, km_slice_of(exec->name));
    return true;
}

void km_last_denial_drop(km_last_denial *last) {
    km_exec_free(last->exec);
    km_strings_drop(&last->names);
    *last = (km_last_denial){0};
}
