#include "rules/monitor.h"

const km_threshold km_default_thresholds[KM_SIGNAL_COUNT] = {
    [KM_SIGNAL_DENIED_REQUESTS] = {.is_set = true, .over = 20, .within_ms = 10000},
    [KM_SIGNAL_DENIED_COMMANDS] = {.is_set = true, .over = 5, .within_ms = 10000},
    [KM_SIGNAL_DENIED_SYSCALLS] = {.is_set = true},
    [KM_SIGNAL_TRIPWIRE] = {.is_set = true},
};

km_amount_kind km_signal_kind(km_signal signal) {
    if (signal == KM_SIGNAL_UPLOAD || signal == KM_SIGNAL_MEMORY || signal == KM_SIGNAL_DISK)
        return KM_AMOUNT_SIZE;
    return signal == KM_SIGNAL_CPU ? KM_AMOUNT_PROCESSORS : KM_AMOUNT_COUNT;
}

const char *km_signal_name(km_signal signal) {
    static const char *const names[KM_SIGNAL_COUNT] = {
        [KM_SIGNAL_DENIED_REQUESTS] = "denied_requests",
        [KM_SIGNAL_DENIED_COMMANDS] = "denied_commands",
        [KM_SIGNAL_DENIED_SYSCALLS] = "denied_syscalls",
        [KM_SIGNAL_FAILED_COMMANDS] = "failed_commands",
        [KM_SIGNAL_TRIPWIRE] = "tripwire",
        [KM_SIGNAL_UPLOAD] = "upload",
        [KM_SIGNAL_CPU] = "cpu",
        [KM_SIGNAL_MEMORY] = "memory",
        [KM_SIGNAL_PROCESSES] = "processes",
        [KM_SIGNAL_DISK] = "disk",
    };
    return names[signal];
}

const char *km_action_name(km_action action) {
    return action == KM_ACTION_KILL ? "kill" : action == KM_ACTION_FREEZE ? "freeze" : "alert";
}
