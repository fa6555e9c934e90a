#include "sandbox/terminal/keyboard.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include "sandbox/terminal/shared_io.h"

enum {
    PIECE_BYTES = 4096,
    MAX_READS_AT_ONCE = 4096,
    RECENT_MS = 5000,
    SILENCE_MS = 100,
    MAX_DISCARD_MS = 2000
};

#define MAX_WAITING_BYTES KM_KIB(16)

bool km_keyboard_has_room(const km_keyboard *keyboard) {
    return keyboard->drops_keys || km_buffer_len(&keyboard->waiting) < MAX_WAITING_BYTES;
}

static bool has_input(int terminal, int timeout_ms) {
    struct pollfd entry = {.fd = terminal, .events = POLLIN};
    return poll(&entry, 1, timeout_ms) > 0 && entry.revents == POLLIN;
}

static bool has_key(km_slice keys, cc_t key) {
    return key != _POSIX_VDISABLE && km_slice_has(keys, (char)key);
}

static void take(km_keyboard *keyboard, km_slice keys, const struct termios *modes) {
    if (has_key(keys, modes->c_cc[VINTR]))
        keyboard->has_interrupted = keyboard->has_fresh_interrupt = true;
    if (keyboard->drops_keys)
        return;
    km_buffer_add(&keyboard->waiting, keys);
    const char ends[] = {'\n', '\r', (char)modes->c_cc[VEOF]};
    bool has_end = keys.len > 0 && km_slice_has((km_slice){ends, sizeof ends}, keys.ptr[keys.len - 1]);
    if ((modes->c_lflag & ICANON) != 0 && !has_end)
        km_buffer_add_byte(&keyboard->waiting, (char)modes->c_cc[VEOF]);
    keyboard->recent_until = km_deadline_after(RECENT_MS);
}

void km_keyboard_read(km_keyboard *keyboard, int terminal) {
    struct termios modes;
    for (int i = 0; i < MAX_READS_AT_ONCE && km_keyboard_has_room(keyboard); i++) {
        if (!has_input(terminal, 0) || tcgetattr(terminal, &modes) < 0)
            return;
        char piece[PIECE_BYTES];
        ssize_t got = km_shared_read(terminal, piece, sizeof piece);
        if (got < 0 || (got == 0 && (modes.c_lflag & ICANON) == 0))
            return;
        take(keyboard, (km_slice){piece, (size_t)got}, &modes);
    }
}

void km_keyboard_write(km_keyboard *keyboard, int master) {
    km_slice keys = km_buffer_slice(&keyboard->waiting);
    ssize_t written = keys.len > 0 ? write(master, keys.ptr, keys.len) : 0;
    if (written > 0)
        km_buffer_consume(&keyboard->waiting, (size_t)written);
}

void km_keyboard_discard(int terminal) {
    km_deadline end = km_deadline_after(MAX_DISCARD_MS);
    while (km_deadline_left_ms(end) > 0 && has_input(terminal, SILENCE_MS))
        tcflush(terminal, TCIFLUSH);
}
