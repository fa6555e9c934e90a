#include "sandbox/terminal/standstill.h"

#include <dirent.h>
#include <signal.h>

#include "base/slice.h"

/* An honest process stirs too, as it comes to a stop. */
enum { LOOK_MS = 100, MAX_STIRRINGS = 20 };

static uint64_t processor_time_ns(pid_t process) {
    clockid_t clock = 0;
    struct timespec used = {0};
    if (clock_getcpuclockid(process, &clock) == 0)
        clock_gettime(clock, &used);
    return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

/* Nothing can run without changing it. False if it can't be told. */
static bool take_fingerprint(uint64_t *fingerprint) {
    DIR *processes = opendir("/proc");
    if (processes == NULL)
        return false;
    for (const struct dirent *entry; (entry = readdir(processes)) != NULL;) {
        uint64_t process = 0;
        if (km_slice_number(km_slice_of(entry->d_name), INT_MAX, &process) && process != 1)
            *fingerprint += process + processor_time_ns((pid_t)process);
    }
    closedir(processes);
    return true;
}

void km_standstill_begin(km_standstill *standstill) {
    kill(-1, SIGSTOP);
    *standstill = (km_standstill){.is_on = true, .next_look = km_deadline_after(LOOK_MS)};
}

void km_standstill_end(km_standstill *standstill) {
    standstill->is_on = false;
    kill(-1, SIGCONT);
}

int km_standstill_timeout_ms(const km_standstill *standstill) {
    return standstill->is_on ? km_deadline_left_ms(standstill->next_look) : -1;
}

bool km_standstill_holds(km_standstill *standstill) {
    if (km_standstill_timeout_ms(standstill) != 0)
        return true;
    uint64_t fingerprint = 0;
    if (!take_fingerprint(&fingerprint) || fingerprint != standstill->fingerprint) {
        standstill->stirrings++;
        kill(-1, SIGSTOP);
    }
    standstill->fingerprint = fingerprint;
    standstill->next_look = km_deadline_after(LOOK_MS);
    return standstill->stirrings <= MAX_STIRRINGS;
}
