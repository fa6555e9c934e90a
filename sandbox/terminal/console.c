#include "sandbox/terminal/console.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "sandbox/caps/errand.h"
#include "sandbox/terminal/courier.h"
#include "sandbox/terminal/outer.h"
#include "sandbox/terminal/shared_io.h"

#define MAX_BACKLOG_BYTES KM_KIB(64)

static struct {
    km_buffer backlog;
    size_t left_out;
    int courier; /* or -1 */
    bool needs_courier, is_mid_line, is_closed, is_hurried, is_given_up;
} console = {.courier = -1};

static void add_line(const char *message) {
    struct termios modes;
    bool is_terminal = tcgetattr(STDERR_FILENO, &modes) == 0;
    bool is_raw = is_terminal && !km_modes_add_returns(&modes);
    const char *line_end = is_raw ? "\r\n" : "\n";
    if (is_terminal && console.is_mid_line)
        km_buffer_add_text(&console.backlog, line_end);
    console.is_mid_line = false;
    km_buffer_add_text(&console.backlog, "keymoat: ");
    km_text_add_printable(&console.backlog, km_slice_of(message));
    km_buffer_add_text(&console.backlog, line_end);
}

static void own_up_to_gap(void) {
    if (console.left_out == 0)
        return;
    char message[96];
    snprintf(message, sizeof message, "left out %zu messages while standard error was full",
             console.left_out);
    console.left_out = 0;
    add_line(message);
}

static void write_backlog(void) {
    if (!console.needs_courier)
        km_shared_write(STDERR_FILENO, &console.backlog);
    else if (console.courier < 0 && km_buffer_len(&console.backlog) > 0)
        km_courier_send(&console.backlog, &console.courier);
    if (km_buffer_len(&console.backlog) == 0)
        own_up_to_gap();
}

void km_console_say(const char *format, ...) {
    KM_AUTO(km_free_drop) char *message = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&message, format, arguments) < 0)
        km_out_of_memory();
    va_end(arguments);
    size_t waiting = km_buffer_len(&console.backlog);
    if (waiting >= MAX_BACKLOG_BYTES || console.left_out > 0)
        console.left_out++;
    else
        add_line(message);
    if (console.is_closed)
        km_console_close();
    else if (waiting == 0 || console.needs_courier)
        write_backlog();
}

void km_console_ring(void) {
    if (!isatty(STDERR_FILENO)) {
        KM_AUTO(km_fd_drop) int terminal = open("/dev/tty", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        KM_AUTO(km_buffer_drop) km_buffer bell = {0};
        km_buffer_add_byte(&bell, '\a');
        if (terminal >= 0)
            km_shared_write(terminal, &bell);
    } else if (km_buffer_len(&console.backlog) < MAX_BACKLOG_BYTES) {
        km_buffer_add_byte(&console.backlog, '\a');
        write_backlog();
    }
}

static void watch(km_duty *duty, km_wait *wait) {
    (void)duty;
    if (console.needs_courier)
        km_wait_for(wait, console.courier, POLLIN);
    else
        km_wait_for(wait, km_buffer_len(&console.backlog) > 0 ? STDERR_FILENO : -1, POLLOUT);
}

static void advance(km_duty *duty, const struct pollfd *polled) {
    (void)duty;
    if (polled->revents == 0)
        return;
    km_errand_drop(&console.courier);
    write_backlog();
}

km_duty *km_console_duty(void) {
    static km_duty duty = {.watch = watch, .advance = advance};
    struct stat errors;
    console.needs_courier = fstat(STDERR_FILENO, &errors) == 0 && S_ISFIFO(errors.st_mode);
    return &duty;
}

void km_console_set_mid_line(bool is_mid_line) {
    console.is_mid_line = is_mid_line;
}

void km_console_hurry(void) {
    console.is_hurried = true;
}

void km_console_close(void) {
    console.is_closed = true;
    if (console.courier >= 0 && !km_shared_await(console.courier, POLLIN, console.is_hurried))
        console.is_given_up = true;
    km_errand_drop(&console.courier);
    own_up_to_gap();
    if (!console.is_given_up)
        console.is_given_up = !km_shared_flush(STDERR_FILENO, &console.backlog, console.is_hurried);
    km_buffer_drop(&console.backlog);
}
