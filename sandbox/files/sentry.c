#include "sandbox/files/sentry.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/git_review.h"
#include "sandbox/files/mending.h"
#include "sandbox/files/posts.h"

/* The time that a program outside gets to finish saving a file. */
enum { GRACE_MS = 1000 };
/* A file that is made again and again is as good as always there. */
enum { MAX_MOVES = 32 };

#define LOST KM_OUTCOME_FAILURE(KM_EXIT_NO_SANDBOX)

struct km_sentry {
    km_duty duty;
    km_supervisor *supervisor;
    km_posts posts;
    km_lookout lookout;
    unsigned moves;
    bool is_last_look;
};

/* Takes `reason` over. With an `ending`, the run ends. */
static void raise_alert(km_sentry *self, const km_outcome *ending, char *reason) {
    if (ending != NULL)
        km_supervisor_end(self->supervisor, *ending, "ended the run: %s", reason);
    json_t *members =
        km_must(json_pack("{s:s, s:s, s:o}", "signal", "files", "action", ending != NULL ? "kill" : "alert",
                          "reason", km_json_from_text(reason)));
    km_proxy_submit(self->supervisor->proxy, "alert", members, NULL, NULL);
    free(reason);
}

static void look_again_later(km_post *post, int ms) {
    post->is_unsettled = true;
    post->deadline = km_deadline_after(ms);
}

static void move_aside(km_sentry *self, const km_post *post, const km_reach *reach) {
    KM_AUTO(km_free_drop) char *name = km_reach_move_aside(reach);
    if (name == NULL && errno == ENOENT)
        return;
    if (name == NULL)
        raise_alert(self, &LOST,
                    km_format("cannot move aside %s (%s), which could run outside the sandbox; remove it",
                              post->path, strerror(errno)));
    else if (++self->moves == MAX_MOVES && !self->is_last_look)
        raise_alert(self, &(km_outcome){KM_EXIT_CAPPED, "monitor"},
                    km_format("files such as %s were made %d times", post->path, MAX_MOVES));
    else if (reach->is_post)
        raise_alert(
            self, NULL,
            km_format("%s was made during the run and could run outside the sandbox, so it is now %s; "
                      "name it in --write to allow it",
                      post->path, name));
    else
        raise_alert(self, NULL,
                    km_format("a symlink was made on the way to %s, which could run outside the sandbox, "
                              "so it is now %s",
                              post->path, name));
}

static void cover_again(km_sentry *self, km_post *post) {
    const char *change = post->state == KM_POST_AWAITED ? "made" : "replaced";
    int failure = km_mending_cover(self->supervisor->sandbox, post->path, post->cover);
    if (failure == ENOENT) { /* it is gone again, or an overlay doesn't show it yet */
        look_again_later(post, GRACE_MS / 10);
        return;
    }
    post->state = KM_POST_COVERED;
    if (failure != 0)
        raise_alert(self, &LOST,
                    km_format("%s was %s, and can't be covered: %s", post->path, change, strerror(failure)));
    else if (post->cover != KM_COVER_PIN)
        raise_alert(self, NULL,
                    km_format("%s was %s during the run, and is %s now; the command could %s it for a moment",
                              post->path, change, post->cover == KM_COVER_HIDE ? "hidden" : "read-only",
                              post->cover == KM_COVER_HIDE ? "read" : "change"));
    look_again_later(post, GRACE_MS);
}

static void check_present(km_sentry *self, km_post *post, const km_reach *reach, bool is_due) {
    bool is_covered = km_mending_is_covered(self->supervisor->sandbox, post->path);
    bool is_first_look = post->status.st_ino == 0 && post->state == KM_POST_COVERED;
    bool is_same = is_first_look || km_is_same_file(&post->status, &reach->status);
    post->status = reach->status;
    if (is_first_look && !is_covered && (post->base->kind != KM_BIND_WRITABLE || post->base->is_unmapped)) {
        post->state = KM_POST_NEEDLESS;
    } else if (post->is_vital && !S_ISDIR(reach->status.st_mode) && !(is_covered && is_same)) {
        raise_alert(self, &LOST,
                    km_format("%s, which holds a key or a log, was replaced, and the command might have read "
                              "the new one; keep it where the sandbox sees nothing",
                              post->path));
        post->is_vital = false; /* once is enough */
    } else if (!is_covered) {
        if (self->supervisor->explanation == NULL)
            cover_again(self, post);
    } else if (is_due && post->cover == KM_COVER_LOCK && km_mending_has_writer(reach->folder, reach->name)) {
        raise_alert(
            self, &LOST,
            km_format("%s was opened for writing before it could be covered again; check it", post->path));
    } else {
        post->state = KM_POST_COVERED;
    }
}

static void check_missing(km_post *post, bool is_due) {
    if (post->state == KM_POST_COVERED) {
        post->state = KM_POST_VACATED;
        look_again_later(post, GRACE_MS);
    } else if (post->state == KM_POST_VACATED && is_due) {
        post->state = post->cover == KM_COVER_LOCK ? KM_POST_FORBIDDEN : KM_POST_AWAITED;
    }
}

static void check(km_sentry *self, km_post *post) {
    if (post->state == KM_POST_NEEDLESS)
        return;
    bool is_due = post->is_unsettled && km_deadline_left_ms(post->deadline) == 0;
    post->is_unsettled = post->is_unsettled && !is_due;
    KM_AUTO(km_reach_drop) km_reach reach = km_post_reach(post, self->is_last_look ? NULL : &self->lookout);
    bool is_there = reach.failure == 0 && reach.is_post;
    bool is_diverted = reach.failure == 0 && !reach.is_post && S_ISLNK(reach.status.st_mode);
    if (reach.failure != 0 && reach.failure != ENOENT)
        look_again_later(post, GRACE_MS / 10);
    else if (post->state == KM_POST_FORBIDDEN && (is_there || is_diverted))
        move_aside(self, post, &reach);
    else if (is_there)
        check_present(self, post, &reach, is_due);
    else
        check_missing(post, is_due);
}

static void look(km_sentry *self) {
    km_lookout_begin(&self->lookout);
    for (size_t i = 0; i < self->posts.count; i++)
        check(self, &self->posts.items[i]);
    km_lookout_end(&self->lookout);
}

static void watch(km_duty *duty, km_wait *wait) {
    km_sentry *self = KM_OWNER(duty, km_sentry, duty);
    km_lookout_wait(&self->lookout, wait);
    for (size_t i = 0; i < self->posts.count; i++)
        if (self->posts.items[i].is_unsettled)
            km_wait_until(wait, self->posts.items[i].deadline);
}

static void advance(km_duty *duty, const struct pollfd *polled) {
    km_sentry *self = KM_OWNER(duty, km_sentry, duty);
    bool is_due = km_lookout_calls_for_look(&self->lookout, polled);
    for (const km_post *post = self->posts.items; post < self->posts.items + self->posts.count; post++)
        is_due = is_due || (post->is_unsettled && km_deadline_left_ms(post->deadline) == 0);
    if (is_due)
        look(self);
}

KM_RESULT km_sentry_open(km_supervisor *supervisor, km_sentry **out, km_error *err) {
    km_sentry *self = *out = KM_NEW(km_sentry);
    *self = (km_sentry){.duty = {watch, advance}, .supervisor = supervisor, .lookout = km_lookout_start()};
    km_status status = km_posts_list(&supervisor->sandbox->view, &self->posts, err);
    if (km_failed(status)) {
        km_posts_drop(&self->posts);
        return status;
    }
    look(self);
    km_supervisor_add(supervisor, &self->duty);
    return KM_OK;
}

static void on_suspect(void *owner, const char *path) {
    km_sentry *self = owner;
    const km_view *view = &self->supervisor->sandbox->view;
    const km_bind *base = km_view_writable_base(view, path);
    if (base == NULL || strcmp(base->path, path) == 0)
        return;
    KM_AUTO(km_free_drop) char *copy = km_strdup(path);
    km_post post = {.path = copy, .base = base, .state = KM_POST_FORBIDDEN};
    KM_AUTO(km_fd_drop) int folder = post.base_folder = km_path_open_exactly(post.base->source);
    check(self, &post);
}

void km_sentry_close(km_sentry *sentry) {
    if (sentry == NULL)
        return;
    sentry->is_last_look = true;
    look(sentry);
    km_git_review(&sentry->supervisor->sandbox->view, on_suspect, sentry);
    km_lookout_drop(&sentry->lookout);
    km_posts_drop(&sentry->posts);
    free(sentry);
}
