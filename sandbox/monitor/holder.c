#include "sandbox/monitor/holder.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

enum { LOOKS_A_SECOND = 32768, LOOKS_A_SEARCH = 8192, LOOKS_A_FILE = 4, MAX_PENDING = 1024 };

typedef struct {
    char link[32]; /* what the socket's descriptor reads as */
    int number;    /* of that descriptor, once it is found */
    int64_t looks_left;
    pid_t pending[MAX_PENDING];
    size_t pending_count;
} walk;

static void folder_drop(DIR **folder) {
    if (*folder != NULL)
        closedir(*folder);
}

static DIR *open_folder(walk *self, pid_t pid, const char *name) {
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    self->looks_left -= LOOKS_A_FILE;
    return self->looks_left > 0 ? opendir(path) : NULL;
}

static const char *next_entry(walk *self, DIR *folder) {
    while (folder != NULL && self->looks_left-- > 0) {
        const struct dirent *entry = readdir(folder);
        if (entry == NULL || entry->d_name[0] != '.')
            return entry != NULL ? entry->d_name : NULL;
    }
    return NULL;
}

/* Links are only read: following one could lead into a file system that blocks. */
static bool is_it(const walk *self, int folder, const char *name) {
    char link[sizeof self->link] = {0};
    return readlinkat(folder, name, link, sizeof link - 1) > 0 && strcmp(link, self->link) == 0;
}

static bool holds_it(walk *self, pid_t pid) {
    KM_AUTO(folder_drop) DIR *descriptors = open_folder(self, pid, "fd");
    for (const char *name; (name = next_entry(self, descriptors)) != NULL;) {
        uint64_t number = 0;
        if (is_it(self, dirfd(descriptors), name) && km_slice_number(km_slice_of(name), INT_MAX, &number)) {
            self->number = (int)number;
            return true;
        }
    }
    return false;
}

static bool has_usual_number(walk *self, const km_holder_search *search) {
    for (size_t i = 0; i < search->number_count && self->looks_left-- > 0; i++) {
        char path[48];
        self->number = search->numbers[i];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", search->last_holder, self->number);
        if (is_it(self, AT_FDCWD, path))
            return true;
    }
    return false;
}

static void remember_number(km_holder_search *search, int number) {
    size_t kept = 0;
    for (size_t i = 0; i < search->number_count; i++)
        if (search->numbers[i] != number)
            search->numbers[kept++] = search->numbers[i];
    if (kept == KM_COUNT(search->numbers))
        memmove(search->numbers, search->numbers + 1, --kept * sizeof *search->numbers);
    search->numbers[kept] = number;
    search->number_count = kept + 1;
}

static void add_children_of_thread(walk *self, int threads, const char *thread) {
    char path[NAME_MAX + sizeof "/children"];
    char text[4096];
    snprintf(path, sizeof path, "%s/children", thread);
    self->looks_left -= LOOKS_A_FILE;
    KM_AUTO(km_fd_drop) int fd = openat(threads, path, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd >= 0 ? read(fd, text, sizeof text) : 0;
    km_slice rest = {text, len > 0 ? (size_t)len : 0};
    for (uint64_t child = 0; km_slice_has(rest, ' ') && self->pending_count < MAX_PENDING; self->looks_left--)
        if (km_slice_number(km_slice_cut(&rest, ' '), INT_MAX, &child))
            self->pending[self->pending_count++] = (pid_t)child;
}

static void add_children(walk *self, pid_t pid) {
    KM_AUTO(folder_drop) DIR *threads = open_folder(self, pid, "task");
    for (const char *name; (name = next_entry(self, threads)) != NULL;)
        add_children_of_thread(self, dirfd(threads), name);
}

/* A parent comes before the children that inherit from it, and the youngest child first. */
static pid_t descend(walk *self, pid_t init) {
    add_children(self, init);
    while (self->pending_count > 0) {
        pid_t pid = self->pending[--self->pending_count];
        if (holds_it(self, pid))
            return pid;
        add_children(self, pid);
    }
    return 0;
}

pid_t km_holder_find(km_holder_search *search, uint32_t inode, int64_t now_ms) {
    if (search->second != now_ms / 1000) {
        search->second = now_ms / 1000;
        search->looks_left = LOOKS_A_SECOND;
    }
    int64_t ration = KM_MIN(search->looks_left, LOOKS_A_SEARCH);
    if (ration <= 0)
        return 0;
    walk self = {.looks_left = ration};
    snprintf(self.link, sizeof self.link, "socket:[%" PRIu32 "]", inode);
    if (search->last_holder == 0 ||
        !(has_usual_number(&self, search) || holds_it(&self, search->last_holder))) {
        search->last_holder = descend(&self, search->init);
        search->number_count = 0;
    }
    if (search->last_holder != 0)
        remember_number(search, self.number);
    search->looks_left -= ration - KM_MAX(self.looks_left, 0);
    return search->last_holder;
}
