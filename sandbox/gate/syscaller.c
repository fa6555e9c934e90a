#include "sandbox/gate/syscaller.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "sandbox/files/path.h"
#include "sandbox/terminal/shared_io.h"

/* No page is smaller, so a read that is aligned to it is never partly mapped. */
enum { CHUNK = 4096 };
/* What the kernel takes under the usual stack limit, pointers included. */
#define MAX_STRINGS_BYTES KM_MIB(2)

static bool read_entry(pid_t thread, const char *name, km_buffer *out) {
    KM_AUTO(km_free_drop) char *path = km_format("/proc/%d/%s", thread, name);
    km_error unused;
    return !km_failed(km_file_read(path, "a process's entry", 4 * MAX_STRINGS_BYTES, out, &unused));
}

/* Of the numbers in a line that has one for each namespace, that is the innermost. */
static pid_t last_number(km_slice line) {
    uint64_t number = 0;
    while (line.len > 0 && km_slice_number(km_slice_word(&line), INT_MAX, &number))
        continue;
    return (pid_t)number;
}

/* The kernel escapes line breaks in the one field that a process can choose. */
bool km_syscaller_identify(pid_t thread, km_syscaller *out) {
    KM_AUTO(km_buffer_drop) km_buffer status = {0};
    *out = (km_syscaller){0};
    if (!read_entry(thread, "status", &status))
        return false;
    for (km_slice rest = km_buffer_slice(&status); rest.len > 0;) {
        km_slice line = km_slice_cut(&rest, '\n');
        km_slice name = km_slice_cut(&line, ':');
        if (km_slice_eq(name, KM_SLICE("Tgid")))
            out->process = last_number(line);
        else if (km_slice_eq(name, KM_SLICE("PPid")))
            out->parent = last_number(line);
        else if (km_slice_eq(name, KM_SLICE("NStgid")))
            out->process_inside = last_number(line);
        else if (km_slice_eq(name, KM_SLICE("NSpid")))
            out->thread_inside = last_number(line);
        else if (km_slice_eq(name, KM_SLICE("Threads")))
            out->is_alone = last_number(line) == 1;
    }
    return out->process > 0;
}

static uint64_t signal_set_of(km_slice line) {
    km_slice digits = km_slice_trim(line);
    uint64_t set = 0;
    for (size_t i = 0; i < digits.len; i++)
        set = set << 4 | (uint64_t)KM_MAX(km_hex_value(digits.ptr[i]), 0);
    return set;
}

bool km_syscaller_is_asked_to_end(pid_t thread) {
    KM_AUTO(km_buffer_drop) km_buffer status = {0};
    if (!read_entry(thread, "status", &status))
        return false;
    uint64_t pending = 0, blocked = 0;
    for (km_slice rest = km_buffer_slice(&status); rest.len > 0;) {
        km_slice line = km_slice_cut(&rest, '\n');
        km_slice name = km_slice_cut(&line, ':');
        if (km_slice_eq(name, KM_SLICE("SigPnd")) || km_slice_eq(name, KM_SLICE("ShdPnd")))
            pending |= signal_set_of(line);
        else if (km_slice_eq(name, KM_SLICE("SigBlk")))
            blocked = signal_set_of(line);
    }
    uint64_t due = pending & ~blocked;
    for (int number = 1; due != 0; number++, due >>= 1)
        if ((due & 1) != 0 && km_signal_asks_to_end(number))
            return true;
    return false;
}

int km_syscaller_open(pid_t thread, const char *link) {
    KM_AUTO(km_free_drop) char *path = km_format("/proc/%d/%s", thread, link);
    return open(path, O_PATH | O_CLOEXEC);
}

char *km_syscaller_link(pid_t thread, const char *link) {
    KM_AUTO(km_free_drop) char *path = km_format("/proc/%d/%s", thread, link);
    char *text = km_link_read(AT_FDCWD, path);
    return text != NULL ? text : km_strdup("");
}

bool km_syscaller_list(pid_t thread, const char *name, km_strings *out) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    if (!read_entry(thread, name, &text))
        return false;
    for (km_slice rest = km_buffer_slice(&text); rest.len > 0;)
        km_strings_add(out, km_slice_cut(&rest, '\0'));
    return true;
}

/* The chunk that was read last. Neighbouring strings mostly share one. */
typedef struct {
    pid_t thread;
    bool is_filled;
    uint64_t start;
    char bytes[CHUNK];
} window;

/* Gives the bytes from `address` to the end of its chunk. */
static int look_at(window *view, uint64_t address, km_slice *out) {
    uint64_t start = address - address % CHUNK;
    if (!view->is_filled || view->start != start) {
        struct iovec here = {view->bytes, CHUNK};
        struct iovec there = {(void *)start, CHUNK}; /* NOLINT(performance-no-int-to-ptr) */
        view->start = start;
        view->is_filled = process_vm_readv(view->thread, &here, 1, &there, 1, 0) == CHUNK;
        if (!view->is_filled)
            return errno == EFAULT ? EFAULT : EPERM;
    }
    *out = km_slice_skip((km_slice){view->bytes, CHUNK}, address - start);
    return 0;
}

static int read_text(window *view, uint64_t address, size_t max_len, km_buffer *out) {
    for (bool is_whole = false; !is_whole;) {
        km_slice bytes;
        int failure = look_at(view, address + km_buffer_len(out), &bytes);
        if (failure != 0)
            return failure;
        is_whole = km_slice_has(bytes, '\0');
        km_buffer_add(out, km_slice_cut(&bytes, '\0'));
        if (km_buffer_len(out) > max_len)
            return E2BIG;
    }
    return 0;
}

static int read_pointer(window *view, uint64_t address, uint64_t *out) {
    for (size_t i = 0; i < sizeof *out; i++) { /* by the byte, as it need not be aligned */
        km_slice bytes;
        int failure = look_at(view, address + i, &bytes);
        if (failure != 0)
            return failure;
        ((char *)out)[i] = bytes.ptr[0];
    }
    return 0;
}

int km_syscaller_read_path(pid_t thread, uint64_t address, char **out) {
    window view = {.thread = thread};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    int failure = read_text(&view, address, PATH_MAX - 1, &text);
    *out = km_slice_dup(km_buffer_slice(&text));
    return failure == E2BIG ? ENAMETOOLONG : failure;
}

int km_syscaller_read_strings(pid_t thread, uint64_t address, km_strings *out) {
    window pointers = {.thread = thread};
    window texts = {.thread = thread};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    for (size_t used = 0; address != 0; address += sizeof address) {
        uint64_t item = 0;
        int failure = read_pointer(&pointers, address, &item);
        if (failure != 0 || item == 0)
            return failure;
        km_buffer_clear(&text);
        failure = read_text(&texts, item, MAX_STRINGS_BYTES, &text);
        used += sizeof item + km_buffer_len(&text) + 1;
        if (failure != 0 || used > MAX_STRINGS_BYTES)
            return failure != 0 ? failure : E2BIG;
        km_strings_add(out, km_buffer_slice(&text));
    }
    return 0;
}
