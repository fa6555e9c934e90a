/* The paths that the sentry stands guard over, and how it reaches them on the host. */
#pragma once

#include "sandbox/deadline.h"
#include "sandbox/files/cover.h"
#include "sandbox/files/lookout.h"

typedef enum {
    KM_POST_COVERED,
    KM_POST_VACATED,   /* only the host can have removed it, and it is probably about to write it anew */
    KM_POST_AWAITED,   /* missing, and to be covered when it appears */
    KM_POST_FORBIDDEN, /* missing, and to be moved aside when it appears */
    KM_POST_NEEDLESS,  /* never covered, as the sandbox has no right to a folder on the way */
} km_post_state;

typedef struct {
    char *path;          /* inside */
    const km_bind *base; /* the bind that it lies in */
    int base_folder;     /* that, on the host; it belongs to the list */
    km_cover cover;
    bool is_vital; /* a key file or a log */
    km_post_state state;
    bool is_unsettled; /* it needs another look at `deadline` */
    km_deadline deadline;
    struct stat status; /* of what was covered, once that has been seen */
} km_post;

typedef struct {
    km_post *items; /* a folder comes before what it holds */
    size_t count;
    int *base_folders; /* one for each of the view's binds, or -1 */
    size_t base_count;
} km_posts;

KM_RESULT km_posts_list(const km_view *view, km_posts *posts, km_error *err);
void km_posts_drop(km_posts *posts);

/* How far the way to a post leads without following a symlink. */
typedef struct {
    int folder;
    char *name;         /* of the last entry that was tried in it */
    bool is_post;       /* that entry is the post itself */
    int failure;        /* 0 if it exists */
    struct stat status; /* of that entry */
} km_reach;

/* Has `lookout` watch each step, unless it is NULL. */
km_reach km_post_reach(const km_post *post, km_lookout *lookout);
void km_reach_drop(km_reach *reach);
/* Renames the entry to a name that means nothing, to be freed. NULL with errno set if it can't. */
char *km_reach_move_aside(const km_reach *reach);
