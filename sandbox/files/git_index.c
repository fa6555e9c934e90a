#include "sandbox/files/git_index.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

/* See gitformat-index(5). */
enum { HEADER_BYTES = 12, MODE_AT = 24, HASH_AT = 40, FLAGS_BYTES = 2, EXTENDED_FLAG = 0x4000 };
enum { LENGTH_MASK = 0xfff, GITLINK = 0160000, COMPRESSED_VERSION = 4 };
/* The index doesn't say which it has. Read with the wrong one, it names paths that don't exist. */
static const size_t hash_sizes[] = {20, 32};

typedef struct {
    const char *top;
    km_strings *tops;
    bool is_split; /* then an entry's mode may be in one file and its name in another */
    bool is_complete;
} search;

static size_t number_at(km_slice bytes, size_t at, size_t len) {
    size_t number = 0;
    for (size_t i = at; i < at + len && i < bytes.len; i++)
        number = number << 8 | (unsigned char)bytes.ptr[i];
    return number;
}

static size_t take_varint(km_slice *rest) {
    for (size_t number = 0;; number = (number + 1) << 7) {
        size_t byte = number_at(*rest, 0, 1);
        *rest = km_slice_skip(*rest, 1);
        number |= byte & 0x7f;
        if (byte < 0x80)
            return number;
    }
}

/* `name` holds the previous entry's, of which version 4 keeps a part. */
static void take_entry(km_slice *rest, size_t hash_size, bool is_compressed, km_buffer *name) {
    size_t flags = number_at(*rest, HASH_AT + hash_size, FLAGS_BYTES);
    size_t name_at = HASH_AT + hash_size + ((flags & EXTENDED_FLAG) != 0 ? 2 * FLAGS_BYTES : FLAGS_BYTES);
    km_slice text = km_slice_skip(*rest, name_at);
    size_t dropped = is_compressed ? take_varint(&text) : SIZE_MAX;
    size_t kept = km_buffer_len(name) - KM_MIN(dropped, km_buffer_len(name));
    size_t stated = flags & LENGTH_MASK;
    km_slice scanned = text;
    size_t len = stated == LENGTH_MASK ? km_slice_cut(&scanned, '\0').len : stated - KM_MIN(kept, stated);
    km_buffer_truncate(name, kept);
    km_buffer_add(name, km_slice_take(text, len));
    *rest = is_compressed ? km_slice_skip(text, len + 1) : km_slice_skip(*rest, (name_at + len + 8) & ~7UL);
}

static void consider(search *self, km_buffer *name) {
    if (km_buffer_len(name) == 0 || km_buffer_len(name) >= LENGTH_MASK)
        return;
    KM_AUTO(km_free_drop) char *path = km_path_join(self->top, km_buffer_text(name));
    KM_AUTO(km_free_drop) char *entry = km_path_join(path, ".git");
    struct stat status;
    KM_AUTO(km_free_drop) char *top = lstat(entry, &status) == 0 ? realpath(path, NULL) : NULL;
    if (top == NULL)
        self->is_complete = self->is_complete && errno != EACCES;
    else if (self->tops->count < KM_GIT_MAX_REPOSITORIES)
        km_paths_add(self->tops, top);
    else
        self->is_complete = false;
}

static void search_entries(search *self, km_slice index, size_t hash_size) {
    bool is_compressed = number_at(index, 4, 4) == COMPRESSED_VERSION;
    KM_AUTO(km_buffer_drop) km_buffer name = {0};
    km_slice rest = km_slice_skip(index, HEADER_BYTES);
    for (size_t left = number_at(index, 8, 4); left > 0 && rest.len > 0 && self->is_complete; left--) {
        bool is_gitlink = (number_at(rest, MODE_AT, 4) & S_IFMT) == GITLINK;
        take_entry(&rest, hash_size, is_compressed, &name);
        if (is_gitlink || self->is_split)
            consider(self, &name);
    }
}

static void search_file(search *self, const char *folder, const char *name) {
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, name);
    KM_AUTO(km_fd_drop) int place = km_path_open_exactly(path);
    if (place < 0 && errno == ENOENT)
        return;
    KM_AUTO(km_fd_drop) int file = km_file_reopen(place);
    KM_AUTO(km_buffer_drop) km_buffer index = {0};
    km_error unused;
    if (file < 0 || km_failed(km_fd_read(file, path, KM_MIB(256), &index, &unused)))
        self->is_complete = false;
    for (size_t i = 0; i < KM_COUNT(hash_sizes); i++)
        search_entries(self, km_buffer_slice(&index), hash_sizes[i]);
}

bool km_git_index_add_nested(const km_git_folders *git, km_strings *tops) {
    search self = {.top = git->top, .tops = tops, .is_complete = true};
    KM_AUTO(km_strings_drop) km_strings names = km_folder_list(git->own);
    for (size_t i = 0; i < names.count; i++) {
        if (km_slice_starts(km_slice_of(names.items[i]), KM_SLICE("sharedindex."))) {
            self.is_split = true;
            search_file(&self, git->own, names.items[i]);
        }
    }
    search_file(&self, git->own, "index");
    return self.is_complete;
}
