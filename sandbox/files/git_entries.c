#include "sandbox/files/git_entries.h"

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/memory.h"

enum { HEADER_BYTES = 12, MODE_AT = 24, HASH_AT = 40, FLAGS_BYTES = 2, EXTENDED_FLAG = 0x4000 };
enum { LENGTH_MASK = 0xfff, GITLINK = 0160000, COMPRESSED_VERSION = 4 };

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

/* As in git, a name ends at its first zero byte, whatever length is stated. */
void km_git_entries_read(km_slice index, size_t hash_size, km_git_entry_fn *on_entry, void *owner) {
    bool is_compressed = number_at(index, 4, 4) == COMPRESSED_VERSION;
    KM_AUTO(km_buffer_drop) km_buffer name = {0};
    km_slice rest = km_slice_skip(index, HEADER_BYTES);
    for (size_t left = number_at(index, 8, 4); left > 0 && rest.len > 0; left--) {
        bool is_gitlink = (number_at(rest, MODE_AT, 4) & S_IFMT) == GITLINK;
        take_entry(&rest, hash_size, is_compressed, &name);
        if (!on_entry(owner, km_buffer_text(&name), is_gitlink))
            return;
    }
}
