#include "proxy/monitor/signals.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/monitor/gauge.h"
#include "proxy/monitor/restraint.h"
#include "proxy/record.h"

struct km_signals {
    km_run *run;
    km_gauge gauges[KM_SIGNAL_COUNT];
    bool has_frozen;   /* and there has been no thaw since */
    char *kill_reason; /* masked; NULL until it kills */
    km_job kill_job;
};

/* The run is stopped whether the alert is on record or not. */
static void on_kill(km_job *job) {
    const km_signals *self = KM_OWNER(job, km_signals, kill_job);
    km_run *run = self->run;
    km_journal_flush(&run->worker->journal);
    run->events->on_must_end(run->owner, "monitor", self->kill_reason);
}

km_signals *km_signals_new(km_run *run) {
    km_signals *self = KM_NEW(km_signals);
    self->run = run;
    self->kill_job.run = on_kill;
    for (km_signal signal = 0; signal < KM_SIGNAL_COUNT; signal++)
        self->gauges[signal] = km_gauge_for(&run->task->monitor[signal]);
    return self;
}

void km_signals_follow_task(km_signals *signals) {
    for (km_signal signal = 0; signal < KM_SIGNAL_COUNT; signal++) {
        const km_threshold *was = &signals->gauges[signal].threshold;
        const km_threshold *is = &signals->run->task->monitor[signal];
        if (was->is_set != is->is_set || was->over != is->over || was->within_ms != is->within_ms ||
            was->action != is->action)
            signals->gauges[signal] = km_gauge_for(is);
    }
}

void km_signals_free(km_signals *signals) {
    km_job_cancel(&signals->kill_job);
    free(signals->kill_reason);
    free(signals);
}

static void act(km_signals *self, km_action action, const char *reason) {
    km_run *run = self->run;
    if (action == KM_ACTION_ALERT || self->kill_reason != NULL ||
        (action == KM_ACTION_FREEZE && self->has_frozen)) {
        KM_AUTO(km_free_drop) char *notice = km_format("alert: %s", reason);
        km_run_notice(run, notice);
        return;
    }
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    KM_AUTO(km_free_drop)
    char *masked = km_slice_dup(km_mask_apply(run->mask, km_slice_of(reason), &scratch));
    if (action == KM_ACTION_FREEZE) {
        self->has_frozen = true;
        km_restraint_freeze(run->restraint, NULL, masked);
        return;
    }
    self->kill_reason = km_strdup(masked);
    run->hold.is_on = true;
    km_defer(&run->worker->loop, KM_PHASE_WORK, &self->kill_job);
}

static bool is_counted(km_signal signal) {
    return signal < KM_SIGNAL_CPU;
}

enum { MAX_QUOTED_BYTES = 256 };

static void describe(km_signal signal, const km_gauge *gauge, const char *last, km_buffer *out) {
    const km_threshold *threshold = &gauge->threshold;
    km_amount_kind kind = km_signal_kind(signal);
    km_buffer_format(out, "%s reached %s, over its threshold of %s", km_signal_name(signal),
                     km_amount_format(kind, gauge->seen).text, km_amount_format(kind, threshold->over).text);
    if (threshold->within_ms > 0)
        km_buffer_format(out, " %s %s", is_counted(signal) ? "within" : "for",
                         km_amount_format(KM_AMOUNT_TIME, threshold->within_ms).text);
    if (last != NULL && strlen(last) <= MAX_QUOTED_BYTES) /* a part of a key would slip past the mask */
        km_buffer_format(out, " (last: %s)", last);
}

static void raise_alert(km_signals *self, km_signal signal, const char *last, const km_process *process) {
    km_run *run = self->run;
    const km_gauge *gauge = &self->gauges[signal];
    KM_AUTO(km_buffer_drop) km_buffer reason = {0};
    describe(signal, gauge, last, &reason);
    km_run_record_alert(run, km_signal_name(signal), km_action_name(gauge->threshold.action),
                        km_buffer_text(&reason));
    km_record_number(run->chain, "seen", gauge->seen);
    km_record_number(run->chain, "over", gauge->threshold.over);
    if (gauge->threshold.within_ms > 0)
        km_record_number(run->chain, "within_ms", gauge->threshold.within_ms);
    if (process != NULL)
        km_process_record(process, run->chain);
    km_run_commit(run, NULL);
    act(self, gauge->threshold.action, km_buffer_text(&reason));
}

static uint64_t now_ms(const km_signals *self) {
    return km_loop_now_ms(&self->run->worker->loop) - self->run->started_ms;
}

void km_signals_count(km_signals *signals, km_signal signal, uint64_t amount, const char *last,
                      const km_process *process) {
    km_gauge *gauge = &signals->gauges[signal];
    if (gauge->threshold.is_set && km_gauge_count(gauge, now_ms(signals), amount))
        raise_alert(signals, signal, last, process);
}

km_action km_signals_trip(km_signals *signals, const char *what) {
    km_gauge *gauge = &signals->gauges[KM_SIGNAL_TRIPWIRE];
    km_action action = km_gauge_count(gauge, now_ms(signals), 1) ? gauge->threshold.action : KM_ACTION_ALERT;
    act(signals, action, what);
    return action;
}

void km_signals_sample(km_signals *signals, const km_usage *usage) {
    static const struct {
        km_signal signal;
        km_usage_figure figure;
        bool (*feed)(km_gauge *gauge, uint64_t now_ms, uint64_t value);
    } measured[] = {{KM_SIGNAL_CPU, KM_USAGE_CPU_MS, km_gauge_rate},
                    {KM_SIGNAL_MEMORY, KM_USAGE_MEMORY, km_gauge_level},
                    {KM_SIGNAL_PROCESSES, KM_USAGE_PROCESSES, km_gauge_level},
                    {KM_SIGNAL_DISK, KM_USAGE_DISK, km_gauge_level}};
    for (size_t i = 0; i < KM_COUNT(measured); i++)
        if (usage->is_measured[measured[i].figure] &&
            measured[i].feed(&signals->gauges[measured[i].signal], now_ms(signals),
                             usage->values[measured[i].figure]))
            raise_alert(signals, measured[i].signal, NULL, NULL);
}

bool km_signals_are_killing(const km_signals *signals) {
    return signals->kill_reason != NULL;
}

void km_signals_start_afresh(km_signals *signals) {
    const km_task *task = signals->run->task;
    for (km_signal signal = 0; is_counted(signal); signal++)
        if (signals->gauges[signal].has_fired && task->monitor[signal].action == KM_ACTION_FREEZE)
            signals->gauges[signal] = km_gauge_for(&task->monitor[signal]);
    signals->has_frozen = false;
}
