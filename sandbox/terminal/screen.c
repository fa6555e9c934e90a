#include "sandbox/terminal/screen.h"

#include <unistd.h>

#include "sandbox/terminal/console.h"
#include "sandbox/terminal/outer.h"
#include "sandbox/terminal/shared_io.h"

enum { PIECE_BYTES = 4096 };

/* More than a pty holds, so that only a writer that still runs can reach it. */
#define MAX_FLUSH_BYTES KM_KIB(256)

static size_t remove_echo(char *piece, size_t len, km_slice echo) {
    char *found = echo.len > 0 ? memmem(piece, len, echo.ptr, echo.len) : NULL;
    if (found == NULL)
        return len;
    memmove(found, found + echo.len, len - echo.len - (size_t)(found - piece));
    return len - echo.len;
}

bool km_screen_read(km_screen *screen, int master) {
    char *piece = km_buffer_reserve(&screen->fresh, PIECE_BYTES);
    ssize_t got = read(master, piece, PIECE_BYTES);
    if (got <= 0)
        return false;
    size_t len = remove_echo(piece, (size_t)got, km_buffer_slice(&screen->echoed));
    km_buffer_clear(&screen->echoed);
    screen->has_query |= km_query_found(&screen->scan, (km_slice){piece, len});
    km_buffer_commit(&screen->fresh, len);
    return true;
}

/* A terminal that puts "\r" before each "\n" is not to get the one that the pty has put there. */
static void prepare(km_screen *screen, int terminal) {
    km_slice text = km_buffer_slice(&screen->fresh);
    if (text.len == 0)
        return;
    struct termios modes;
    bool adds_returns = tcgetattr(terminal, &modes) == 0 && km_modes_add_returns(&modes);
    for (size_t i = 0; i < text.len; i++)
        if (!adds_returns || text.ptr[i] != '\r' || i + 1 == text.len || text.ptr[i + 1] != '\n')
            km_buffer_add_byte(&screen->waiting, text.ptr[i]);
    km_console_set_mid_line(text.ptr[text.len - 1] != '\n');
    km_buffer_clear(&screen->fresh);
}

void km_screen_write(km_screen *screen, int terminal) {
    prepare(screen, terminal);
    km_shared_write(terminal, &screen->waiting);
}

void km_screen_flush(km_screen *screen, int master, int terminal, bool is_hurried) {
    while (km_buffer_len(&screen->fresh) < MAX_FLUSH_BYTES && km_screen_read(screen, master))
        continue;
    prepare(screen, terminal);
    km_shared_flush(terminal, &screen->waiting, is_hurried);
}

void km_screen_drop(km_screen *screen) {
    km_buffer_drop(&screen->fresh);
    km_buffer_drop(&screen->waiting);
    km_buffer_drop(&screen->echoed);
}
