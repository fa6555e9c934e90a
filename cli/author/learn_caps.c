/* Caps for a new task, far enough above what it used that only a run gone wrong meets them. */
#include "cli/author/lesson.h"

#define MINUTES(count) ((uint64_t)(count)*60 * 1000)

enum { HEADROOM = 4, MAX_DOUBLINGS = 20 };

static const uint64_t least[KM_CAP_COUNT] = {
    [KM_CAP_WALL] = MINUTES(15), [KM_CAP_CPU_TIME] = MINUTES(15), [KM_CAP_MEMORY] = KM_MIB(1024),
    [KM_CAP_PROCESSES] = 256,    [KM_CAP_DISK] = KM_MIB(1024),    [KM_CAP_REQUESTS] = 250,
    [KM_CAP_UPLOAD] = KM_MIB(16)};

/* Doubling keeps the figures round, and the same from one run to the next. */
static uint64_t with_headroom(km_cap cap, uint64_t used) {
    uint64_t amount = least[cap];
    for (int i = 0; i < MAX_DOUBLINGS && amount / HEADROOM < used; i++)
        amount *= 2;
    return amount;
}

static bool can_cap(const km_lesson *lesson, km_cap cap) {
    const km_history *history = lesson->history;
    return lesson->is_new && history->has_ended_runs && !history->is_unmeasured[cap] &&
           !lesson->task->caps.is_named[cap] && (cap > KM_CAP_DISK || !history->has_outside_runs);
}

KM_RESULT km_learn_caps(km_lesson *lesson, km_error *err) {
    const km_history *history = lesson->history;
    KM_AUTO(km_buffer_drop) km_buffer caps = {0};
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++) {
        if (history->was_reached[cap] && lesson->task->caps.is_named[cap])
            km_notes_add(&lesson->learner->left_out,
                         "%s: a run reached its cap on %s, which only you can raise", lesson->title,
                         km_cap_name(cap));
        if (can_cap(lesson, cap))
            km_buffer_format(&caps, "%s%s: %s", km_buffer_len(&caps) > 0 ? ", " : "{", km_cap_name(cap),
                             km_cap_format(cap, with_headroom(cap, history->most_used[cap])).text);
    }
    if (lesson->is_new && history->has_gvisor_runs && !history->has_outside_runs)
        KM_TRY(km_lesson_set(lesson, km_lesson_path(lesson, "isolation", NULL),
                             (km_draft_entry){km_isolation_name(KM_ISOLATION_GVISOR), NULL}, err));
    if (km_buffer_len(&caps) == 0)
        return KM_OK;
    km_buffer_add_byte(&caps, '}');
    return km_lesson_set(lesson, km_lesson_path(lesson, "caps", NULL),
                         (km_draft_entry){km_buffer_text(&caps), NULL}, err);
}
