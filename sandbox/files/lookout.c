#include "sandbox/files/lookout.h"

#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/path.h"

/* Closing an inotify instance takes as long as the rest of a launch. So a short run gets none, and frequent
 * looks instead. */
enum { WARM_UP_MS = 100, WARM_UP_INTERVAL_MS = 3, BLIND_INTERVAL_MS = 50 };

km_lookout km_lookout_start(void) {
    return (km_lookout){.inotify = -1, .warm_up = km_deadline_after(WARM_UP_MS)};
}

static bool has_watch(const km_watches *watches, int watch) {
    for (size_t i = 0; i < watches->count; i++)
        if (watches->items[i] == watch)
            return true;
    return false;
}

void km_lookout_begin(km_lookout *lookout) {
    lookout->earlier = lookout->watches;
    lookout->watches = (km_watches){0};
    lookout->is_blind = false;
    lookout->is_warm = km_deadline_left_ms(lookout->warm_up) == 0;
}

/* A user has only so many inotify instances and watches. Each look tries again to get them. */
void km_lookout_watch(km_lookout *lookout, int folder, const char *name) {
    if (lookout->inotify < 0 && !lookout->is_blind && lookout->is_warm)
        lookout->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    km_paths_add(&lookout->names, name);
    KM_AUTO(km_free_drop) char *path = km_fd_path(folder);
    int watch = inotify_add_watch(lookout->inotify, path, IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR);
    km_watches *watches = &lookout->watches;
    if (watch < 0) {
        lookout->is_blind = true;
    } else if (!has_watch(watches, watch)) {
        watches->items = km_resize(watches->items, watches->count + 1, sizeof *watches->items);
        watches->items[watches->count++] = watch;
    }
}

void km_lookout_end(km_lookout *lookout) {
    for (size_t i = 0; i < lookout->earlier.count; i++)
        if (!has_watch(&lookout->watches, lookout->earlier.items[i]))
            inotify_rm_watch(lookout->inotify, lookout->earlier.items[i]);
    free(lookout->earlier.items);
    lookout->earlier = (km_watches){0};

    lookout->next_look = km_deadline_after(lookout->is_warm ? BLIND_INTERVAL_MS : WARM_UP_INTERVAL_MS);
}

void km_lookout_wait(const km_lookout *lookout, km_wait *wait) {
    km_wait_for(wait, lookout->inotify, POLLIN);
    if (lookout->is_blind)
        km_wait_until(wait, lookout->next_look);
}

/* A look goes by what is there, not by what happened, so one makes up for any number of lost events. */
static bool has_news(const km_lookout *lookout) {
    char events[KM_KIB(16)] __attribute__((aligned(__alignof__(struct inotify_event))));
    ssize_t len = read(lookout->inotify, events, sizeof events);
    for (ssize_t at = 0; at < len;) {
        const struct inotify_event *event = (const void *)(events + at);
        if ((event->mask & IN_Q_OVERFLOW) != 0 ||
            (event->len > 0 && km_strings_has(&lookout->names, event->name)))
            return true;
        at += (ssize_t)(sizeof *event + event->len);
    }
    return false;
}

bool km_lookout_calls_for_look(km_lookout *lookout, const struct pollfd *polled) {
    return (polled->revents != 0 && has_news(lookout)) ||
           (lookout->is_blind && km_deadline_left_ms(lookout->next_look) == 0);
}

void km_lookout_drop(km_lookout *lookout) {
    km_fd_drop(&lookout->inotify);
    free(lookout->watches.items);
    km_strings_drop(&lookout->names);
}
